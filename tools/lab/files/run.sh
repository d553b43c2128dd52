#!/bin/sh
# Starts your server. The check runs this in the folder to serve, with the port as its argument.
# Keep the line for your language, or write one, and delete the last two lines.
here=$(dirname -- "$(readlink -f -- "$0")")

# exec "$here/build/server" "$@"
# exec python3 "$here/server.py" "$@"
# exec node "$here/server.js" "$@"
# exec java -Xmx256m -cp "$here/build" Server "$@"

echo "run.sh is not written yet" >&2
exit 1
