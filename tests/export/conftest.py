"""Three databases, each as a function from a table and a query to the result."""

import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest


@contextmanager
def postgres():
    """A server of our own on loopback. It will not run as root."""
    psycopg = pytest.importorskip("psycopg")
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not any(found):
        pytest.skip("needs PostgreSQL's server")
    programs = Path(next(filter(None, found))).parent
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password := secrets.token_hex())
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        run(
            "initdb",
            "-U",
            "test",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-l", "log", "-o", options, "-w", "start")
        try:
            place = {"host": "127.0.0.1", "port": port, "dbname": "postgres"}
            with psycopg.connect(
                **place, user="test", password=password, autocommit=True
            ) as server:
                yield server
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def run(self, query, columns, rows, table="scores", kind="DOUBLE PRECISION"):
        """The names of the result's columns, and its rows."""
        table, *names = ('"' + name.replace('"', '""') + '"' for name in [table, *columns])
        self.connection.execute(f"CREATE TABLE {table} ({', '.join(f'{n} {kind}' for n in names)})")
        try:
            gaps = ", ".join(["%s" if self.dialect == "postgres" else "?"] * len(names))
            values = ", ".join([f"({gaps})"] * len(rows))
            self.connection.execute(
                f"INSERT INTO {table} VALUES {values}", [x for row in rows for x in row]
            )
            result = self.connection.execute(query)
            return [column[0] for column in result.description], result.fetchall()
        finally:
            self.connection.execute(f"DROP TABLE {table}")


@pytest.fixture(scope="session", params=["duckdb", "sqlite", "postgres"])
def database(request):
    pytest.importorskip("sqlglot")
    connect = {
        "duckdb": lambda: pytest.importorskip("duckdb").connect(config={"threads": 1}),
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "postgres": postgres,
    }
    with connect[request.param]() as connection:
        yield Database(request.param, connection)
