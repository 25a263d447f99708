"""A reopened session never returns silently to a model that it was moved away from."""

from disk import Disk
from locum import Agent, ChatModel, ScriptedModel


def create_agent(**options):
    return Agent(ScriptedModel(["Hosted."]), store=Disk(), **options)


async def reopen_after_setting(agent, model):
    async with await agent.sessions.open("s") as session:
        session.set_model(model)
    return await agent.sessions.open("s")


async def test_a_model_that_was_chosen_by_name_is_restored_in_a_stored_fork_too():
    agent = create_agent()
    session = await reopen_after_setting(agent, "chat:local")
    await (await agent.sessions.open("fork", fork_of=session)).close()
    assert session.model.name == (await agent.sessions.open("fork")).model.name == "chat:local"


async def test_the_agents_own_fallback_is_restored():
    agent = create_agent(fallback=ChatModel("small", upstream="local"))
    assert (await reopen_after_setting(agent, agent.fallback)).model is agent.fallback


async def test_any_other_model_object_has_to_be_set_again():
    agent = create_agent(fallback=ScriptedModel(["Fallback."]))
    session = await reopen_after_setting(agent, ChatModel("small", upstream="local"))
    assert "set_model() again" in (await session.send("Private.")).error
    assert agent.model.requests == agent.fallback.requests == []
    session.set_model(ScriptedModel(["Local."]))
    assert (await session.send("Again.")).text == "Local."


async def test_an_import_does_not_choose_the_model():
    agent = create_agent()
    session = await reopen_after_setting(agent, "chat:exporters")
    await agent.sessions.import_(session.export(), id="copy")
    assert (await agent.sessions.open("copy")).model is agent.model
