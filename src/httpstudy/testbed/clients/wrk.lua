-- wrk has no options for the method and the body: wrk --script wrk.lua URL -- METHOD [FILE]
function init(args)
   wrk.method = args[1]
   if wrk.headers.host then -- or it would be sent beside wrk's own
      wrk.headers.Host, wrk.headers.host = wrk.headers.host, nil
   end
   if args[2] then
      local file = assert(io.open(args[2], "rb"))
      wrk.body = file:read("*a")
      file:close()
   elseif wrk.headers["Content-Length"] then
      wrk.body = "" -- or wrk would drop that header
   end
end
