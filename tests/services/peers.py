"""Servers made with other people's packages. Usage: peers.py KIND, which prints its port."""

import asyncio
import json
import socket
import sys
from collections import defaultdict
from pathlib import Path

import uvicorn

PIXEL = (Path(__file__).parents[2] / "host/crates/host/src/probe/assets/yellow.png").read_bytes()


def mcp_server(_):
    from typing import Annotated

    from mcp.server.mcpserver import Context, Image, MCPServer
    from pydantic import BaseModel, Field

    server, threads = MCPServer("desk"), defaultdict(list)

    class Answer(BaseModel):
        thread: str
        said: list[str]

    @server.tool()
    async def ask(prompt: str, context: Context) -> str:
        if prompt == "raise":
            raise ValueError("the desk is closed")
        await context.report_progress(1, 2)
        return f"re: {prompt}" if prompt != "silence" else ""

    @server.tool()
    async def chat(text: str, thread: str = "") -> Answer:
        thread = thread or f"thread-{len(threads) + 1000}"
        threads[thread].append(text)
        await asyncio.sleep(0.02)
        return Answer(thread=thread, said=threads[thread])

    @server.tool()
    def routed(
        prompt: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Prompt"})],
        region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    ) -> str:
        return f"{region}: {prompt}"

    @server.tool()
    def draw(prompt: str) -> list:
        return [prompt, Image(data=PIXEL, format="png")]

    return server.streamable_http_app()


def a2a_agent(port):
    from a2a import helpers
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import AgentCapabilities, AgentCard, AgentInterface, TaskState
    from starlette.applications import Starlette

    contexts, text = defaultdict(list), helpers.new_text_part

    class Agent(AgentExecutor):
        async def execute(self, context, queue):
            prompt, said = context.get_user_input(), contexts[context.context_id]
            said.append(prompt)
            if prompt == "raise":
                raise ValueError("the desk is closed")
            if prompt == "message":
                reply = helpers.new_text_message("No task.", context_id=context.context_id)
                return await queue.enqueue_event(reply)
            task = context.current_task or helpers.new_task_from_user_message(context.message)
            await queue.enqueue_event(task)
            updater = TaskUpdater(queue, task.id, task.context_id)
            remark = updater.new_agent_message([text("Looking it up.")])
            await updater.update_status(TaskState.TASK_STATE_WORKING, remark)
            await asyncio.sleep(0.02)
            endings = {
                "fail": updater.failed,
                "reject": updater.reject,
                "cancel": updater.cancel,
                "book": updater.requires_input,
                "sign in": updater.requires_auth,
            }
            if prompt in endings:
                return await endings[prompt](updater.new_agent_message([text(f"On {prompt}.")]))
            files = [part.raw for part in context.message.parts if part.raw]
            if files:
                data = helpers.new_data_part({"same": files == [PIXEL], "share": 0.1 + 0.7})
                await updater.add_artifact([data, helpers.new_raw_part(PIXEL, "image/png")])
            elif prompt != "only remark":
                goes_on = "same task, " if context.current_task else ""
                await updater.add_artifact([text("draft")], "reply")
                await updater.add_artifact([text(f"{goes_on}re: ")], "reply")
                await updater.add_artifact([text(" | ".join(said))], "reply", append=True)
            return await updater.complete()

        async def cancel(self, context, queue):
            await TaskUpdater(queue, context.task_id, context.context_id).cancel()

    def routes(version, base):
        # As behind a proxy, the card names a host that clients cannot reach.
        url = f"http://agent.internal:{port}{base}/rpc/v1"
        interface = AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
        card = AgentCard(
            name="desk",
            supported_interfaces=[interface],
            capabilities=AgentCapabilities(streaming=True),
        )
        handler = DefaultRequestHandler(Agent(), InMemoryTaskStore(), card)
        return [
            *create_agent_card_routes(card, card_url=f"{base}/.well-known/agent-card.json"),
            *create_jsonrpc_routes(handler, f"{base}/rpc/v1", enable_v0_3_compat=version == "0.3"),
        ]

    return Starlette(routes=routes("1.0", "") + routes("0.3", "/old"))


def socket_io(_):
    import socketio

    server = socketio.AsyncServer(async_mode="asgi", ping_interval=0.2, ping_timeout=1)
    clients = defaultdict(list)

    @server.on("connect", namespace="/desk")
    def connect(_sid, _environ, auth):
        if (auth or {}).get("token") != "tok-4f9a2c71d0be":
            raise socketio.exceptions.ConnectionRefusedError("who are you?")

    async def ask(namespace, sid, data):
        clients[sid].append(data["text"])
        if data["text"] == "raise":
            return await server.emit("error", "the desk is closed", to=sid, namespace=namespace)
        if data["text"] == "leave":
            return await server.disconnect(sid, namespace=namespace)
        await server.emit("typing", {"text": "..."}, to=sid, namespace=namespace)
        for part in ["re: ", " | ".join(clients[sid])]:
            await server.emit("token", {"text": part}, to=sid, namespace=namespace)
        return await server.emit("done", to=sid, namespace=namespace)

    server.on("ask", ask, namespace="*")
    return socketio.ASGIApp(server)


def signalr_hub(_):
    """A mock, since no real hub installs by pip. It lets in only those who have negotiated."""
    import secrets

    from fastapi import FastAPI, WebSocket

    app, tokens = FastAPI(), set()

    @app.post("/chathub/negotiate")
    def negotiate():
        tokens.add(token := f"hub-secret+{secrets.token_hex(8)}")
        return {"connectionId": "c1", "connectionToken": token, "negotiateVersion": 1}

    @app.websocket("/chathub")
    async def hub(socket: WebSocket, id: str):
        tokens.remove(id)
        await socket.accept()
        async for frame in socket.iter_text():
            prompts = json.loads(frame[:-1]).get("arguments")
            answers = [{"type": 2, "item": f"re: {prompts[0]}"}, {"type": 3}] if prompts else [{}]
            await socket.send_text("".join(json.dumps(it) + "\x1e" for it in answers))

    return app


def gradio_app(_):
    import gradio
    from fastapi import FastAPI

    def respond(message, history, tone):
        if message == "raise":
            raise ValueError("the desk is closed")
        earlier = [turn["content"] for turn in history if turn["role"] == "user"]
        yield "re: "
        yield f"re: {' | '.join([*earlier, message])} ({tone})"

    chat = gradio.ChatInterface(
        respond, additional_inputs=[gradio.Textbox("calmly")], analytics_enabled=False
    )
    return gradio.mount_gradio_app(FastAPI(), chat, path="/desk")


def shop_app(_):
    """A page whose script logs in by a form, opens a chat and polls."""
    import secrets

    from fastapi import FastAPI, Form, Request
    from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

    app, logins, chats, jobs = FastAPI(), set(), {}, {}
    nonce = secrets.token_hex(12)

    @app.middleware("http")
    async def guard(request: Request, go_on):
        if request.url.path != "/login" and request.cookies.get("sid") not in logins:
            return RedirectResponse("/login", 302)
        is_write = request.method == "POST" and request.url.path != "/login"
        if is_write and request.headers.get("x-csrf-token") != request.cookies.get("csrftoken"):
            return JSONResponse({}, 403)
        return await go_on(request)

    @app.get("/login")
    def form():
        return HTMLResponse(
            f'<form method=post><input type="hidden" name="nonce" value="{nonce}">'
            "<input name=username><input name=password type=password><button>Go</button></form>"
        )

    @app.post("/login")
    def login(nonce_: str = Form(alias="nonce"), username: str = Form(), password: str = Form()):
        if (nonce_, username, password) != (nonce, "ada", "pw&=5f1c77e2"):
            return JSONResponse({}, 401)
        logins.add(sid := secrets.token_hex(12))
        response = RedirectResponse("/", 303)
        response.set_cookie("sid", sid)
        response.set_cookie("csrftoken", secrets.token_hex(12))
        return response

    @app.get("/")
    def page():
        return HTMLResponse((Path(__file__).parent / "shop.html").read_text())

    @app.post("/api/chats")
    def open_chat():
        chats[chat := secrets.token_hex(6)] = []
        return {"chat": {"id": chat}}

    @app.post("/api/chats/{chat}/messages")
    async def say(chat: str, request: Request):
        body = await request.json()
        chats[chat].append(body["text"])
        reply = f"re: {' | '.join(chats[chat])}"
        jobs[job := secrets.token_hex(6)] = [("running", "re:"), ("finished", reply)]
        return {"job": job}

    @app.get("/api/jobs/{job}")
    def poll(job: str):
        state, text = jobs[job].pop(0)
        return {"state": state, "answer": {"text": text}}

    return app


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    app = globals()[sys.argv[1]](port)
    print(port, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
