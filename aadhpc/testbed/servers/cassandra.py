"""A real one-node Cassandra 5.0 that asks for a password and offers TLS, and KairosDB on top of it."""

import contextlib
import json
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import trustme
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable, Session
from cassandra.policies import RoundRobinPolicy
from cryptography.hazmat.primitives import serialization as pem

from aadhpc.testbed.servers.kairosdb import KairosDB, start_kairosdb
from aadhpc.testbed.servers.launch import free_port, maven_classpath, running, wait_for

USER, PASSWORD = "examon", "s3cret"

_REPLICATION = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
_OPENED = [
    *(f"java.base/java.{name}" for name in ("io", "lang", "lang.reflect", "math", "net", "nio", "util")),
    *(f"java.base/java.util.{name}" for name in ("concurrent", "concurrent.atomic")),
    *(f"java.base/jdk.internal.{name}" for name in ("loader", "math", "misc", "module", "ref", "reflect")),
    "java.base/sun.nio.ch",
    "java.management/com.sun.jmx.remote.security",
    "java.management.rmi/com.sun.jmx.remote.internal.rmi",
    "java.rmi/sun.rmi.registry",
    "java.rmi/sun.rmi.server",
    "java.sql/java.sql",
    "jdk.management/com.sun.management.internal",
]


@dataclass
class Cassandra:
    """One port takes both plain and TLS connections. The certificate is for 127.0.0.1 alone."""

    port: int
    folder: Path
    session: Session

    @property
    def access(self) -> dict[str, str]:
        """What a client needs, as keys of the `source` and `jobs` sections of the configuration."""
        return {"user": USER, "password_file": str(self.folder / "password"), "ca_file": str(self.folder / "ca.pem")}

    def location(self, keyspace: str, table: str | None = None, tls: bool = False) -> str:
        path = f"{keyspace}/{table}" if table else keyspace
        return f"cassandra{'+tls' if tls else ''}://127.0.0.1:{self.port}/{path}"

    def create_keyspace(self, name: str) -> None:
        self.session.execute(f"CREATE KEYSPACE IF NOT EXISTS {name} WITH replication = {_REPLICATION}")


@contextlib.contextmanager
def start_cassandra(folder: Path) -> Iterator[Cassandra]:
    classpath, port = maven_classpath("cassandra"), free_port()
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    _write_keystore(authority.issue_cert("127.0.0.1"), folder / "server.pem")
    (folder / "password").write_text(f"{PASSWORD}\n")
    (folder / "cassandra.yaml").write_text(json.dumps(_settings(folder, port)))
    (folder / "logback.xml").write_text(
        '<configuration><appender name="out" class="ch.qos.logback.core.ConsoleAppender">'
        "<encoder><pattern>%date %level %logger %msg%n</pattern></encoder></appender>"
        '<root level="WARN"><appender-ref ref="out"/></root></configuration>'
    )
    # With no JMX port among these, Cassandra opens none.
    properties = {
        "cassandra-foreground": "yes",
        "cassandra.config": (folder / "cassandra.yaml").as_uri(),
        "cassandra.storagedir": folder / "storage",
        "cassandra.skip_wait_for_gossip_to_settle": 0,
        "cassandra.superuser_setup_delay_ms": 0,
        "cassandra.auth_bcrypt_gensalt_log2_rounds": 4,
        "cassandra.test.flush_local_schema_changes": "false",
        "java.io.tmpdir": folder,
        "java.net.preferIPv4Stack": "true",
        "logback.configurationFile": "logback.xml",
    }
    command = ["java", "-Xms768m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    command += [f"-javaagent:{next(Path(classpath).parent.glob('jamm-*.jar'))}"]
    command += [f"-D{name}={value}" for name, value in properties.items()]
    command += [f"--add-opens={package}=ALL-UNNAMED" for package in _OPENED]
    command += ["-cp", classpath, "org.apache.cassandra.service.CassandraDaemon"]
    with running(command, folder, lambda: _listens(port)):
        session = wait_for(lambda: _superuser_session(port), "Cassandra to create its first role")
        with session.cluster:
            session.execute(f"CREATE ROLE {USER} WITH PASSWORD = '{PASSWORD}' AND LOGIN = true AND SUPERUSER = true")
            yield Cassandra(port, folder, session)


def start_kairosdb_on(
    cassandra: Cassandra, keyspace: str, folder: Path, version: str = "1.3", **cluster_settings: object
) -> contextlib.AbstractContextManager[KairosDB]:
    """`cluster_settings` are those of KairosDB's `write_cluster`, such as `row_time_unit`."""
    section = "datastore.cassandra.write_cluster" if version == "1.3" else "datastore.cassandra"
    cluster_settings |= {
        "cql_host_list.0" if version == "1.3" else "cql_host_list": f"127.0.0.1:{cassandra.port}",
        "keyspace": keyspace,
        "auth.user_name": USER,
        "auth.password": PASSWORD,
        "connections_per_host.local.core": 1,
    }
    settings = {
        "service.datastore": "org.kairosdb.datastore.cassandra.CassandraModule",
        "queue_processor.page_size": 32 << 20,  # the least that it accepts
        **{f"{section}.{key}": value for key, value in cluster_settings.items()},
    }
    return start_kairosdb(version, folder, settings=settings)


def _settings(folder: Path, port: int) -> dict[str, object]:
    storage_port = free_port()
    return {
        "cluster_name": "aadhpc tests",
        "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
        "endpoint_snitch": "SimpleSnitch",
        "num_tokens": 1,
        "initial_token": "0",
        "seed_provider": [
            {
                "class_name": "org.apache.cassandra.locator.SimpleSeedProvider",
                "parameters": [{"seeds": f"127.0.0.1:{storage_port}"}],
            }
        ],
        "listen_address": "127.0.0.1",
        "rpc_address": "127.0.0.1",
        "storage_port": storage_port,
        "native_transport_port": port,
        "commitlog_sync": "periodic",
        "commitlog_sync_period": "10s",
        "auto_snapshot": False,
        "batch_size_warn_threshold": "1MiB",
        "batch_size_fail_threshold": "8MiB",
        # The machine may be busy with other tests.
        **{f"{kind}request_timeout": "60s" for kind in ("", "read_", "range_", "write_")},
        "native_transport_timeout": "60s",
        "authenticator": "PasswordAuthenticator",
        "authorizer": "CassandraAuthorizer",
        "client_encryption_options": {
            "enabled": True,
            "optional": True,
            "keystore": str(folder / "server.pem"),
            "ssl_context_factory": {"class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory"},
        },
    }


def _write_keystore(certificate: trustme.LeafCert, path: Path) -> None:
    """Cassandra reads a key only as PKCS #8, which is not how trustme writes it."""
    key = pem.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    key_text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    path.write_bytes(key_text + b"".join(part.bytes() for part in certificate.cert_chain_pems))


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _superuser_session(port: int) -> Session | None:
    cluster = Cluster(
        ["127.0.0.1"],
        port,
        auth_provider=PlainTextAuthProvider("cassandra", "cassandra"),
        protocol_version=4,
        execution_profiles={EXEC_PROFILE_DEFAULT: ExecutionProfile(RoundRobinPolicy(), request_timeout=120)},
        connect_timeout=60,
        control_connection_timeout=60,
        schema_metadata_enabled=False,
    )
    with contextlib.suppress(NoHostAvailable):
        return cluster.connect()
    return None
