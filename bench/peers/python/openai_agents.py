"""Temporal's OpenAI Agents integration, as its README sets it up.

Two things are added in its favour: a heartbeat, without which a lost call waits
out its whole timeout, and a local activity for a short tool.
"""

import asyncio
import os
from datetime import timedelta
from pathlib import Path

from temporalio import activity, workflow

with workflow.unsafe.imports_passed_through():
    from agents import Agent, OpenAIProvider, Runner, function_tool
    from openai import AsyncOpenAI
    from temporalio.client import Client
    from temporalio.common import WorkflowIDConflictPolicy
    from temporalio.envconfig import ClientConfig
    from temporalio.openai_agents import ModelActivityParameters, OpenAIAgentsPlugin
    from temporalio.openai_agents.workflow import activity_as_tool
    from temporalio.service import GrpcCompression
    from temporalio.worker import Worker

TOOL_TIMEOUT = timedelta(seconds=10)


@activity.defn
async def file_access_read(file_name: str) -> str:
    """Read a file."""
    return Path(file_name).read_text(encoding="utf-8")


async def read_locally(file_name: str) -> str:
    """Read a file."""
    return await workflow.execute_local_activity(file_access_read, file_name, start_to_close_timeout=TOOL_TIMEOUT)


@workflow.defn
class Reader:
    @workflow.run
    async def run(self, task: str, short: bool) -> str:
        if short:
            tool = function_tool(read_locally, name_override="file_access_read")
        else:
            tool = activity_as_tool(file_access_read, start_to_close_timeout=TOOL_TIMEOUT)
        agent = Agent(name="Reader", model="scripted", tools=[tool])
        return (await Runner.run(agent, input=task, max_turns=1_000_000)).final_output


async def main() -> None:
    plugin = OpenAIAgentsPlugin(
        model_params=ModelActivityParameters(heartbeat_timeout=timedelta(seconds=10)),
        model_provider=OpenAIProvider(openai_client=AsyncOpenAI(max_retries=0), use_responses=False),
    )
    config = ClientConfig.load_client_connect_config()
    client = await Client.connect(**config, plugins=[plugin], grpc_compression=GrpcCompression.NONE)
    args = [os.environ["BENCH_TASK"], os.environ["BENCH_TOOL"] == "short"]
    join = WorkflowIDConflictPolicy.USE_EXISTING
    async with Worker(client, task_queue="agents", workflows=[Reader], activities=[file_access_read]):
        await asyncio.gather(*(
            client.execute_workflow(Reader.run, args=args, id=session, task_queue="agents", id_conflict_policy=join)
            for session in os.environ["BENCH_SESSIONS"].split()
        ))


if __name__ == "__main__":
    asyncio.run(main())
