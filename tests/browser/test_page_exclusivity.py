"""Exclusive page tools never overlap, and the calls that they open do not wait for them."""


def test_the_next_call_waits_for_an_interrupted_page_tool(tab):
    assert tab("""
        const order = [], began = Promise.withResolvers(), gate = Promise.withResolvers();
        await session.addTool({ name: "slow", async execute(_, { signal }) {
            began.resolve();
            await gate.promise;
            order.push(`slow, aborted: ${signal.aborted}`);
        } });
        await session.addTool({ name: "quick", execute: () => order.push("quick") });
        const slow = session.call("slow");
        await began.promise;
        slow.interrupt();
        const quick = session.call("quick");
        await until(quick, "call_accepted");
        await session.usage();
        gate.resolve();
        await quick.result;
        return order;""") == ["slow, aborted: true", "quick"]


def test_a_call_that_a_page_tool_opens_runs_in_its_slot(tab):
    assert tab("""
        const { withActor } = await import("./locum/components.js");
        await session.addTool({ name: "inner", execute: () => "inner" });
        await session.addTool({ name: "outer", async execute(_, { actor }) {
            const first = await session.call("inner").result;
            const second = withActor(actor, () => session.perform([{ tool: "inner" }]));
            return [first.output, (await second.result).output];
        } });
        return (await session.call("outer").result).output;""") == ["inner", ["inner"]]
