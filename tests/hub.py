"""A stand-in for the Hugging Face Hub on loopback, with as much of its protocol as the real client needs."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_standInTokenThatOpensNothing"
REPO = r"(?P<repo>[^/]+/[^/]+?)"


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)
    commits: int = 0
    branches: dict = field(default_factory=dict)

    @property
    def sha(self):
        return hashlib.sha1(repr((id(self), self.commits)).encode()).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.refuse_uploads = {}, {}, False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def serve_folder(self, name, folder):
        self.repos[name] = Repo(False, {file.name: file.read_bytes() for file in folder.iterdir()})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def route(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signed_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if self.command == "POST" and not signed_in:
            return self.reply({"error": "Invalid credentials"}, 401)
        for pattern, action in {
            "/api/repos/create": self.create,
            "/api/validate-yaml": lambda: self.reply({}),
            "/api/whoami-v2": lambda: self.reply({"name": "me"}),
            "/blobs/(?P<oid>.+)": self.put_blob,
            f"/api/models/{REPO}/preupload/.+": self.preupload,
            f"/{REPO}.git/info/lfs/objects/batch": self.lfs_batch,
            f"/api/models/{REPO}/commit/(?P<branch>.+)": self.commit,
            f"/api/models/{REPO}/branch/(?P<branch>.+)": self.branch,
            f"/api/models/{REPO}/settings": self.settings,
            f"/api/models/{REPO}/tree/[^/]+/?(?P<folder>.*)": self.tree,
            f"/api/models/{REPO}(?:/revision/(?P<revision>.+))?": self.info,
            f"/{REPO}/resolve/(?P<revision>[^/]+)/(?P<name>.+)": self.resolve,
        }.items():
            if found := re.fullmatch(pattern, unquote(urlsplit(self.path).path)):
                arguments = found.groupdict()
                if "repo" in arguments:
                    self.name = arguments.pop("repo")
                    self.repo = self.server.repos.get(self.name)
                    if self.repo is None or (self.repo.private and not signed_in):
                        break
                return action(**arguments)
        return self.reply({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")

    do_GET = do_HEAD = do_POST = do_PUT = route

    def create(self):
        request = json.loads(self.body)
        name = f"{request.get('organization') or 'me'}/{request['name']}"
        status = 409 if name in self.server.repos else 200
        self.server.repos.setdefault(name, Repo(asks_for_privacy(request)))
        self.reply({"url": f"{self.server.url}/{name}"}, status)

    def settings(self):
        self.repo.private = asks_for_privacy(json.loads(self.body))
        self.reply({})

    def preupload(self):
        def mode(name):
            return "lfs" if name.endswith((".safetensors", ".onnx", ".png")) else "regular"

        files = json.loads(self.body)["files"]
        self.reply(
            {"files": [{"path": f["path"], "uploadMode": mode(f["path"]), "shouldIgnore": False} for f in files]}
        )

    def lfs_batch(self):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            each["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{each['oid']}"}}
        self.reply({"transfer": "basic", "objects": objects})

    def put_blob(self, oid):
        if self.server.refuse_uploads:
            return self.reply({"error": "Storage quota exceeded"}, 403)
        self.server.blobs[oid] = self.body
        return self.reply({})

    def branch(self, branch):
        self.repo.branches.setdefault(branch, Repo(self.repo.private, dict(self.repo.files)))
        self.reply({})

    def commit(self, branch):
        self.repo = self.repo if branch == "main" else self.repo.branches[branch]
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                self.repo.files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                self.repo.files[value["path"]] = self.server.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del self.repo.files[value["path"]]
        self.repo.commits += 1
        self.reply({"commitUrl": f"{self.server.url}/{self.name}/commit/{self.repo.sha}", "commitOid": self.repo.sha})

    def at(self, revision):
        versions = {"main": self.repo, None: self.repo, **self.repo.branches}
        return (versions | {version.sha: version for version in versions.values()}).get(revision)

    def info(self, revision):
        self.repo = self.at(revision)
        if self.repo is None:
            return self.reply({}, 404, X_Error_Code="RevisionNotFound")
        siblings = [{"rfilename": name} for name in self.repo.files]
        return self.reply({"id": self.name, "sha": self.repo.sha, "private": self.repo.private, "siblings": siblings})

    def tree(self, folder):
        files = {name: data for name, data in self.repo.files.items() if name.startswith(folder)}
        self.reply(
            [{"type": "file", "path": name, "size": len(data), "oid": etag(data)} for name, data in files.items()]
        )

    def resolve(self, revision, name):
        self.repo = self.at(revision) or self.repo
        if name not in self.repo.files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=self.repo.sha)
        return self.reply(self.repo.files[name], ETag=f'"{etag(self.repo.files[name])}"', X_Repo_Commit=self.repo.sha)


def etag(data):
    return hashlib.sha1(data).hexdigest()


def asks_for_privacy(request):
    return bool(request.get("private")) or request.get("visibility") == "private"
