"""The little of a pod that the sensor keeps."""

import re

from msgspec import Struct

INNER_PORTS = "interlock/inner-ports"
_MIRROR = "kubernetes.io/config.mirror"
_STATIC_UID = re.compile(r"[0-9a-f]{32}")
_PORT = re.compile(r"[0-9]{1,5}")


class Metadata(Struct, frozen=True, rename="camel"):
    resource_version: str = ""
    uid: str = ""
    namespace: str = ""
    name: str = ""
    annotations: dict[str, str] = {}


class Spec(Struct, frozen=True, rename="camel"):
    host_network: bool = False


class Status(Struct, frozen=True):
    phase: str = ""


class Pod(Struct, frozen=True):
    metadata: Metadata
    spec: Spec = Spec()
    status: Status = Status()

    @property
    def name(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def node_uid(self) -> str:
        """The UID in its cgroup's name. The API has only a mirror of a static pod, under another UID.

        Anyone can write the annotation, so it is believed only in a form that no other pod's UID has.
        """
        mirrored = self.metadata.annotations.get(_MIRROR, "")
        return mirrored if _STATIC_UID.fullmatch(mirrored) else self.metadata.uid

    @property
    def inner_ports(self) -> frozenset[int]:
        """The loopback ports on which its containers talk to each other. A node's loopback is not a pod's."""
        words = self.metadata.annotations.get(INNER_PORTS, "").replace(",", " ").split()
        ports = frozenset(int(word) for word in words if _PORT.fullmatch(word)) - {0}
        return frozenset() if self.spec.host_network else ports
