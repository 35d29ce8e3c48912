"""Container images, as `docker save` and OCI tools write them."""

import gzip
import hashlib
import io
import json
import tarfile


def member(name, kind=tarfile.REGTYPE, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.type, info.size = kind, len(data)
    info.mode = 0o755 if kind == tarfile.DIRTYPE else 0o644
    for key, value in fields.items():
        setattr(info, key, value)
    return info, data


def file(name, data=b"", **fields):
    return member(name, data=data, **fields)


def folder(name, **fields):
    return member(name, tarfile.DIRTYPE, **fields)


def symlink(name, target):
    return member(name, tarfile.SYMTYPE, linkname=target)


def hard_link(name, target):
    return member(name, tarfile.LNKTYPE, linkname=target)


def tar(*members, format=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as archive:
        for info, data in members:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def configuration(layers, env=(), architecture="amd64"):
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(layer)}" for layer in layers]}
    fields = {"os": "linux", "architecture": architecture, "config": {"Env": list(env)}}
    return json.dumps({**fields, "rootfs": rootfs}).encode()


class Layout:
    """The blobs of an OCI archive."""

    def __init__(self):
        self.blobs = {}

    def add(self, data, **fields):
        self.blobs[sha256(data)] = data
        return {"digest": f"sha256:{sha256(data)}", "size": len(data), **fields}

    def add_image(self, layers, compress=gzip.compress, config=None, **fields):
        manifest = {
            "config": self.add(config or configuration(layers)),
            "layers": [self.add(compress(layer)) for layer in layers],
        }
        return self.add(json.dumps(manifest).encode(), **fields)

    def archive(self, *manifests):
        index = json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()
        blobs = [file(f"blobs/sha256/{name}", data) for name, data in self.blobs.items()]
        return tar(*blobs, file("index.json", index))


def oci(*layers, **options):
    layout = Layout()
    return layout.archive(layout.add_image(layers, **options))


def docker_save(*layers, beside=()):
    """The form before Docker 25, in which a layer that comes again is a link."""
    config = configuration(layers)
    names = [f"{number}/layer.tar" for number in range(len(layers))]
    members = [file(f"{sha256(config)}.json", config)]
    for name, layer in zip(names, layers, strict=True):
        first = names[layers.index(layer)]
        members.append(file(name, layer) if name == first else symlink(name, f"../{first}"))
    manifest = [{"Config": f"{sha256(config)}.json", "Layers": names}]
    return tar(*members, *beside, file("manifest.json", json.dumps(manifest).encode()))
