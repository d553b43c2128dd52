// Go's own reverse proxy, started as the lab own-proxy starts one. It has no cache.
package main

import (
	"errors"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"sync/atomic"
	"time"
)

func main() {
	upstreams := os.Args[2:]
	limit, err := time.ParseDuration(os.Getenv("UPSTREAM_SECONDS") + "s")
	if err != nil {
		log.Fatal(err)
	}
	var turn atomic.Uint32
	proxy := &httputil.ReverseProxy{
		Director: func(request *http.Request) {
			request.URL.Scheme = "http"
			request.URL.Host = upstreams[int(turn.Add(1))%len(upstreams)]
			request.Header.Add("Via", "1.1 go")
		},
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: limit}).DialContext,
			ResponseHeaderTimeout: limit,
		},
		ErrorHandler: func(reply http.ResponseWriter, _ *http.Request, err error) {
			var failure net.Error
			if errors.As(err, &failure) && failure.Timeout() {
				reply.WriteHeader(http.StatusGatewayTimeout)
			} else {
				reply.WriteHeader(http.StatusBadGateway)
			}
		},
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], proxy))
}
