"""Enough of Cloud Storage's JSON API for gcsfuse. Usage: gcs_server.py ADDRESS PORT DIRECTORY

Each subdirectory is a bucket. All but "public" need a token, which /token gives to one account.
"""

import base64
import email
import json
import sys
import urllib.parse
from pathlib import Path

from aiohttp import web

ROOT = Path(sys.argv[3])
ACCOUNT = "reader@project.test"
TOKEN = "token-of-the-account"
uploads = []


def refusal(status, message):
    return web.json_response({"error": {"code": status, "message": message}}, status=status)


@web.middleware
async def check(request, handler):
    bucket = request.match_info.get("bucket")
    if bucket and not (ROOT / bucket).is_dir():
        return refusal(404, "The specified bucket does not exist.")
    if bucket not in (None, "public") and request.headers.get("Authorization") != f"Bearer {TOKEN}":
        return refusal(401, "Anonymous caller does not have storage.objects.list access")
    try:
        return await handler(request)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return refusal(404, "No such object")


async def give_token(request):
    claims = (await request.post())["assertion"].split(".")[1]
    if json.loads(base64.urlsafe_b64decode(claims + "=="))["iss"] != ACCOUNT:
        return web.json_response({"error": "invalid_grant"}, status=400)
    return web.json_response({"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600})


def describe(bucket, name):
    path = ROOT / bucket / name
    if path.is_dir():
        raise IsADirectoryError(path)
    return {"bucket": bucket, "name": name, "size": str(path.stat().st_size),
            "generation": str(path.stat().st_mtime_ns // 1000), "metageneration": "1",
            "updated": "2024-01-01T00:00:00Z"}


async def list_objects(request):
    bucket, prefix = request.match_info["bucket"], request.query.get("prefix", "")
    top = ROOT / bucket
    names = [str(path.relative_to(top)) for path in top.rglob("*") if path.is_file()]
    rests = [name.removeprefix(prefix) for name in sorted(names) if name.startswith(prefix)]
    deep = [rest for rest in rests if "/" in rest and request.query.get("delimiter")]
    return web.json_response({
        "items": [describe(bucket, prefix + rest) for rest in rests if rest not in deep],
        "prefixes": sorted({prefix + rest.split("/")[0] + "/" for rest in deep})})


async def get_object(request):
    bucket, name = request.match_info["bucket"], request.match_info["name"]
    description = describe(bucket, name)
    if request.path.startswith("/storage/") and request.query.get("alt") != "media":
        return web.json_response(description)
    return web.FileResponse(ROOT / bucket / name)


def store(bucket, name, data):
    (ROOT / bucket / name).write_bytes(data)
    return web.json_response(describe(bucket, name))


async def upload(request):
    bucket, body = request.match_info["bucket"], await request.read()
    if "upload_id" in request.query:
        name, data = uploads[int(request.query["upload_id"])]
        data += body
        if request.headers["Content-Range"].endswith("/*"):
            return web.Response(headers={"X-Http-Status-Code-Override": "308"})
        return store(bucket, name, data)
    if request.query["uploadType"] == "resumable":
        uploads.append((json.loads(body)["name"], bytearray()))
        place = urllib.parse.urljoin(str(request.url), f"?upload_id={len(uploads) - 1}")
        return web.Response(headers={"Location": place})
    boundary = email.message_from_string(
        f"Content-Type: {request.headers['Content-Type']}").get_boundary()
    parts = (b"\r\n" + body).split(f"\r\n--{boundary}".encode())[1:3]
    metadata, data = (part.partition(b"\r\n\r\n")[2] for part in parts)
    return store(bucket, json.loads(metadata)["name"], data)


app = web.Application(middlewares=[check], client_max_size=1 << 28)
app.add_routes([
    web.post("/token", give_token),
    web.route("*", "/upload/storage/v1/b/{bucket}/o", upload),
    web.get("/storage/v1/b/{bucket}/o", list_objects),
    web.route("*", "/storage/v1/b/{bucket}/o/{name:.+}", get_object),
    web.get("/{bucket}/{name:.+}", get_object)])
web.run_app(app, host=sys.argv[1], port=int(sys.argv[2]))
