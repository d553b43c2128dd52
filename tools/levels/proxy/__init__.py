"""The levels of the lab own-proxy. Each case plays both the clients and the upstreams."""
