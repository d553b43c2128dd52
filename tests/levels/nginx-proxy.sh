#!/bin/sh
# nginx, started as the lab own-proxy starts a proxy.
set -e
port=$1
shift
folder=$(mktemp -d -p .)
cat >"$folder/nginx.conf" <<END
daemon off; pid nginx.pid; error_log stderr;
$([ "$(id -u)" != 0 ] || echo 'user root;')
events { worker_connections 1024; }
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  proxy_cache_path cache keys_zone=all:1m max_size=$CACHE_BYTES;
  upstream all { $(printf 'server %s max_fails=0; ' "$@") keepalive 8; }
  map \$http_via \$via { "" "1.1 nginx"; default "\$http_via, 1.1 nginx"; }
  server {
    listen 127.0.0.1:$port;
    client_max_body_size 0;
    location / {
      proxy_pass http://all;
      proxy_http_version 1.1;
      proxy_set_header Host \$http_host;
      proxy_set_header Connection "";
      proxy_set_header Via \$via;
      proxy_request_buffering off;
      proxy_max_temp_file_size 0;
      proxy_buffer_size 16k; proxy_buffers 8 16k;
      proxy_connect_timeout $UPSTREAM_SECONDS;
      proxy_read_timeout $UPSTREAM_SECONDS;
      proxy_cache all;
      proxy_cache_key \$request_method\$http_host\$request_uri;
      proxy_cache_convert_head off;
      proxy_no_cache \$http_authorization;
    }
  }
}
END
PATH=$PATH:/usr/sbin exec nginx -p "$PWD/$folder" -c nginx.conf
