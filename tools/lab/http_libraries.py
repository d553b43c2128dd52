"""Finds own-server work in which a library reads the requests or serves them.

It looks for the parts of a library that do so. A URL decoder, a table of status codes and a client
in the student's own tests are none of them.
"""

import re

from pygments import lexers, token

from tools.lab import own_code
from tools.lab.starter import Files

PYTHON_PACKAGES = (
    r"http\.server|wsgiref\.simple_server|twisted\.web|flask|django|aiohttp|tornado\.(?:web|http\w+)"
    r"|fastapi|starlette|uvicorn|hypercorn|gunicorn|waitress|bottle|cherrypy|cheroot|sanic|quart"
    r"|werkzeug\.serving|gevent\.pywsgi|h11|httptools"
)
# In each, the group that takes part names what was found. Comments are gone by then, and so
# are strings, except where a language imports by them.
SIGNS = {
    "python": (
        rf"(?m)^\s*(?:from +|import +(?:[\w.]+ *, *)*)({PYTHON_PACKAGES})\b"
        r"(?! +import +(?:HTTPStatus|DEFAULT_ERROR_MESSAGE) *$)",
        r"\bfrom +(http) +import[\w ,(]*\bserver\b",
        r"\b(http\.client\.parse_headers)\b|\bfrom +(http\.client) +import[\w ,(]*\bparse_headers",
    ),
    "cpp": (
        r"\b(MHD_start_daemon|mg_http_listen|mg_http_parse|mg_start|evhttp_new|llhttp_execute"
        r"|http_parser_settings|phr_parse_request|h2o_accept|lws_create_context|QHttpServer"
        r"|httplib::Server|crow::\w*App|drogon::app|Pistache|HTTPRequestHandlerFactory)\b",
        r"(?s)\b(beast)\b.*\bhttp::(?:async_read|read|request_parser)\b",
    ),
    "go": (
        r'"(?:github\.com/)(gin-gonic/gin|valyala/fasthttp|labstack/echo|gofiber/fiber|go-chi/chi)',
    ),
    "rust": (
        r"\b(axum|actix_web|warp|rocket|tiny_http|httparse|rouille|tide|poem|salvo|hyper_util)"
        r"::(?!(?:http::)?(?:StatusCode|Status)\b)",
        r"\b(hyper)::(?:\{[^;]*)?\b(?:server|Server|service)\b",
    ),
    "java": (
        r"\b(com\.sun\.net\.httpserver|org\.eclipse\.jetty\.server|io\.undertow\.Undertow"
        r"|io\.javalin|spark\.Spark|org\.springframework\.(?:web|boot)|org\.apache\.catalina"
        r"|NanoHTTPD|HttpServerCodec|HttpRequestDecoder|createHttpServer)\b",
    ),
    "typescript": (
        r"""(?:require\s*\(|import\s*\(?|from)\s*["'`]"""
        r"""(express|koa|fastify|@hapi/hapi|restify|hono|http-parser-js)["'`]""",
        r"\b((?:Bun|Deno)\.serve)\b",
    ),
    "bash": (
        r"-m\s*(http\.server)\b",
        r"(?m)(?:^|[;&|]|\bexec|\bnpx)\s*(?:\S*/)?"
        r"(nginx|haproxy|lighttpd|apache2|caddy|jwebserver|http-server|busybox httpd|php -S)\s",
    ),
}
KEEPS_STRINGS = ("go", "typescript", "bash")
GO_SERVING = (
    r"ListenAndServe\w*|Serve\w*|Handle\w*|FileServer\w*|NewServeMux|ReadRequest|ResponseWriter"
)
NODE_HTTP = r"""["'`](?:node:)?http[s2]?["'`]"""
NODE_SERVING = r"(?:createServer|createSecureServer|Server)\b"
TESTS = re.compile(r"(?i)(^|/)tests?[/_.]|[_.](test|spec)\.\w+$")


def flags(files: Files) -> list[str]:
    for name, text in own_code.texts(files).items():
        if not TESTS.search(name) and (library := _used(text, own_code.language(name))):
            return [f"{name} uses an HTTP library: {library}"]
    return []


def _used(text: str, language: str) -> str:
    if language not in SIGNS:
        return ""
    code = _code(text, language)
    for sign in SIGNS[language]:
        if found := re.search(sign, code):
            return found[found.lastindex or 0]
    if language == "go":
        return _in_go(code)
    return "http" if language == "typescript" and _serves_in_node(code) else ""


def _code(text: str, language: str) -> str:
    parts = []
    for kind, part in lexers.get_lexer_by_name(language).get_tokens(text):
        is_string = kind[:2] == token.String and language not in KEEPS_STRINGS
        is_dropped = is_string or kind[:1] == token.Comment
        parts.append("\n" * part.count("\n") if is_dropped else part)
    return "".join(parts)


def _in_go(code: str) -> str:
    for alias in re.findall(r'(?:(?!import\b)\b(\w+)[ \t]+|(\.)[ \t]*)?"net/http"', code):
        package = "" if alias[1] else rf"{alias[0] or 'http'}\."
        if re.search(rf"(?<![\w.]){package}(?:{GO_SERVING})\b", code):
            return "net/http"
    return ""


def _serves_in_node(code: str) -> bool:
    """net has a createServer too, so it matters which module's is called."""
    if re.search(rf"{NODE_HTTP}\s*\)+\s*\.\s*{NODE_SERVING}", code):
        return True
    imported = rf"\s*(?:from|=\s*(?:require|await import)\s*\()\s*{NODE_HTTP}"
    if re.search(rf"\b{NODE_SERVING}[^{{}}]{{0,200}}\}}{imported}", code):
        return True
    modules = re.findall(rf"\b(\w+)(?:\s*,\s*\{{[^{{}}]*\}})?{imported}", code)
    return any(re.search(rf"\b{module}\s*\.\s*{NODE_SERVING}", code) for module in modules)
