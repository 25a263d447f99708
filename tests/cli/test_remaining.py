"""`locum run` lists what a failed run left applied by what it changed."""

APP = '''
from locum import Agent, ModelError, ScriptedModel, ToolError, call

def rename(name: str):
    """Rename the report."""

def upload(name: str):
    """Upload the report."""
    raise ToolError("The connection was reset.")

script = [call(rename, name="Q3\\x1b[2J"), call(upload, name="Q3"), ModelError("It is down.")]
agent = Agent(ScriptedModel(script), tools=[rename, upload])
'''


def test_remaining_changes_are_listed_by_description_and_arguments(locum):
    stderr = locum.start("run", locum.write("app.py", APP), "Go.").err.whole()
    assert "Still applied: Rename the report (name: Q3\\x1b[2J). It cannot be undone." in stderr
    assert "May still be applied: Upload the report (name: Q3)." in stderr
