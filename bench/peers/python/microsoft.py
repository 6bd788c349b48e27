"""Microsoft's harness with its defaults, and its limit of 40 rounds lifted.

It compacts only when it is told the window, as it is in the workload that is about that.
"""

import asyncio
import os
from pathlib import Path

from agent_framework import create_harness_agent, tool
from agent_framework.openai import OpenAIChatCompletionClient


@tool(approval_mode="never_require")
async def file_access_read(file_name: str) -> str:
    """Read a file."""
    return Path(file_name).read_text(encoding="utf-8")


async def main() -> None:
    window = os.environ.get("HARNESS_CONTEXT_WINDOW")
    agent = create_harness_agent(
        OpenAIChatCompletionClient(model="scripted", function_invocation_configuration={"max_iterations": 1_000_000}),
        tools=[file_access_read],
        max_context_window_tokens=int(window) if window else None,
        max_output_tokens=int(os.environ["HARNESS_MAX_OUTPUT"]),
        disable_web_search=True,
    )
    await asyncio.gather(*(
        agent.run(os.environ["BENCH_TASK"], session=agent.create_session(session_id=session))
        for session in os.environ["BENCH_SESSIONS"].split()
    ))


asyncio.run(main())
