-- Prints wrk's results as one line of JSON. With no `response` defined, wrk runs at full speed.
function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests":%d,"bytes":%.0f,"duration_us":%d,' ..
    '"errors":{"connect":%d,"read":%d,"write":%d,"status":%d,"timeout":%d},' ..
    '"mean_us":%f,"p50_us":%d,"p90_us":%d,"p99_us":%d,"max_us":%d}',
    summary.requests, summary.bytes, summary.duration,
    errors.connect, errors.read, errors.write, errors.status, errors.timeout,
    latency.mean, latency:percentile(50), latency:percentile(90), latency:percentile(99),
    latency.max))
end

-- A number after the URL asks for that many pipelined requests at a time.
function init(arguments)
  if arguments[1] then
    local requests = string.rep(wrk.format(), tonumber(arguments[1]))
    request = function() return requests end
  end
end
