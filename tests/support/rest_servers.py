"""REST APIs for the gateway to call: a FastAPI shop, and a server that records requests as they come off the wire."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import Annotated

import uvicorn
from fastapi import Cookie, FastAPI, Form, Header, HTTPException, Query, UploadFile
from pydantic import BaseModel, StrictInt

KEY = "shop-5c1e9a7b3d2f4e68"
WIDE_ID = 1934567890123456789


class Recorder:
    """Answers with `replies` in turn, then `{}`. A reply is (status, headers, body), or a function of the handler."""

    def __init__(self):
        self.requests, self.replies = [], []
        recorder = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                method, target, _ = self.requestline.split()
                recorder.requests.append(SimpleNamespace(method=method, target=target, headers=self.headers, body=body))
                reply = recorder.replies.pop(0) if recorder.replies else (200, {}, {})
                with suppress(ConnectionError):
                    reply(self) if callable(reply) else self.reply(*reply)

            def reply(self, status, headers, body):
                if not isinstance(body, bytes):
                    headers, body = {"Content-Type": "application/json"} | headers, json.dumps(body).encode()
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body if self.command != "HEAD" else b"")

            def __getattr__(self, name):
                return self.answer if name.startswith("do_") else object.__getattribute__(self, name)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def last(self):
        return self.requests[-1]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Order(BaseModel):
    item: str
    count: int = 1
    note: str | None = None


class Parcel(BaseModel):
    id: StrictInt


def shop():
    app = FastAPI(generate_unique_id_function=lambda route: route.name)

    @app.get("/orders/{order_id}")
    def get_order(order_id: str, x_api_key: Annotated[str, Header()]):
        """Look up one order"""
        if order_id.isdigit():
            raise HTTPException(int(order_id), "as you asked", {"Retry-After": "120"})
        return {"id": order_id, "key": x_api_key}

    @app.get("/orders/{order_id}/card")
    def get_card(order_id: str):
        """The payment card's number"""
        return "4111"

    @app.get("/products/")
    def find_products(
        tag: Annotated[list[str], Query()],
        cheap: bool = False,
        x_trace: Annotated[str | None, Header()] = None,
        basket: Annotated[str | None, Cookie()] = None,
    ):
        """Search the products by their tags"""
        return {"tag": tag, "cheap": cheap, "trace": x_trace, "basket": basket}

    @app.post("/orders", status_code=201)
    def place_order(order: Order):
        """Buy something"""
        return order

    @app.delete("/orders/{order_id}", status_code=204)
    def cancel_order(order_id: str):
        """Cancel an order"""

    @app.post("/newsletter")
    def subscribe(mail: Annotated[str, Form()], topics: Annotated[list[str], Form()]):
        """Sign up for the newsletter"""
        return {"mail": mail, "topics": topics}

    @app.post("/photos")
    async def upload_photos(photos: list[UploadFile], caption: Annotated[str, Form()]):
        """Upload pictures of a product"""
        return [caption, *[[one.filename, one.content_type, (await one.read()).hex()] for one in photos]]

    @app.get("/parcels")
    def list_parcels():
        """The parcels that wait to be shipped"""
        return [{"id": WIDE_ID}]

    @app.put("/parcels/{parcel_id}")
    def ship_parcel(parcel_id: int, parcel: Parcel):
        """Hand a parcel to the carrier"""
        return {"found": parcel_id == parcel.id == WIDE_ID}

    @app.post("/warehouse/restock")
    def restock():
        """Refill the warehouse's shelves"""
        raise HTTPException(503)

    return app


@contextmanager
def served(app):
    """Its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, loop="asyncio"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
