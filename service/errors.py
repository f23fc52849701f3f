"""Errors that are the user's to read. Each is a problem document over HTTP, and one sentence on the command line."""


class Problem(Exception):
    status = 500


class Invalid(Problem):
    status = 422


class TooLarge(Problem):
    status = 413


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class Unauthenticated(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class RateLimited(Problem):
    status = 429


class Unavailable(Problem):
    status = 503
