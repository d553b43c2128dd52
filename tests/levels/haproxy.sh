#!/bin/sh
# HAProxy, started as the lab own-proxy starts a proxy.
set -e
port=$1
shift
config=$(mktemp -p .)
cat >"$config" <<END
global
  maxconn 500
  nbthread 1
cache all
  total-max-size $((CACHE_BYTES >> 20))
  max-object-size $((CACHE_BYTES / 4))
  max-age 3600
listen proxy
  mode http
  bind 127.0.0.1:$port
  timeout client 120s
  timeout connect ${UPSTREAM_SECONDS}s
  timeout server ${UPSTREAM_SECONDS}s
  balance roundrobin
  retries $(($# - 1))
  option redispatch 1
  http-request add-header Via "1.1 haproxy"
  http-request cache-use all
  http-response cache-store all
$(for address; do echo "  server s${address##*:} $address"; done)
END
PATH=$PATH:/usr/sbin exec haproxy -db -f "$config"
