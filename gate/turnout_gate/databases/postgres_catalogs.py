"""Keep the answers of PostgreSQL's catalogs for as long as the catalogs stay as they are.

Every change to a catalog writes a row, which holds its transaction's id. So the count and the sum of those ids are a
version of the schema. Reading that takes time for each row, so the answers of a very large schema are not kept.
"""

from turnout_gate.databases.connection import Rows

MOST_CATALOG_ROWS = 5000  # past about this many, reading the version costs more than it saves
MOST_ANSWERS, MOST_QUERY_LETTERS = 500, 10_000
_USERS = ">= 16384"  # a lower oid is PostgreSQL's own
_READ = {
    "pg_class": f"oid {_USERS}",
    "pg_attribute": f"attrelid {_USERS} and attnum > 0",
    "pg_attrdef": "true",
    "pg_constraint": f"oid {_USERS}",
    "pg_trigger": "true",
    "pg_inherits": "true",
    "pg_rewrite": f"oid {_USERS}",
    "pg_proc": f"oid {_USERS}",
    "pg_operator": f"oid {_USERS}",
    "pg_cast": f"oid {_USERS}",
    "pg_type": f"oid {_USERS}",
    "pg_namespace": "true",
    "pg_auth_members": "true",
}
VERSION = f"""
    select count(*), sum(xmin::text::bigint), current_user, current_setting('search_path'),
        (select concat(rolbypassrls, rolinherit) from pg_roles where rolname = current_user)
    from ({" union all ".join(f"select xmin from {name} where {which}" for name, which in _READ.items())}) as written"""


class CatalogCache:
    def __init__(self) -> None:
        self.is_on = True
        self._version: Rows = []
        self._answers: dict[str, Rows] = {}

    def check(self, version: Rows) -> None:
        """Take the result of VERSION, at the start of a transaction."""
        self.is_on = version[0][0] <= MOST_CATALOG_ROWS
        if version != self._version or not self.is_on:
            self._version, self._answers = version, {}

    def answer(self, query: str) -> Rows | None:
        return self._answers.get(query)

    def keep(self, query: str, rows: Rows) -> None:
        if len(self._answers) >= MOST_ANSWERS:
            self._answers = {}
        if self.is_on and len(query) <= MOST_QUERY_LETTERS:
            self._answers[query] = rows
