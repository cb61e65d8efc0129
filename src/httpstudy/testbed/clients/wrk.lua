-- wrk has no options for the method and the body: wrk --script wrk.lua URL -- METHOD [FILE]
--
-- Nor does it count a request that gets no reply, or take a redirect for a failure. So the script
-- counts what is sent and what is answered rightly, as the LOAD_ variables in clients.toml describe
-- it. After LOAD_DURATION_S it sends nothing more, and ends wrk once every reply has come.
local ffi = require("ffi")
ffi.cdef([[
   typedef struct { long seconds, nanoseconds; } moment;
   int clock_gettime(int clock, moment *now);
   void *calloc(size_t count, size_t size);
   int getpid(void);
   int kill(int process, int signal);
]])
local CLOCK_MONOTONIC, SIGINT = 1, 2
local FOR_EVER_MS = 2 ^ 31

local duration_s = tonumber(os.getenv("LOAD_DURATION_S")) or math.huge
local connections = tonumber(os.getenv("LOAD_CONNECTIONS"))
local thread_count = tonumber(os.getenv("LOAD_THREADS")) or 1
local expected_body = os.getenv("LOAD_EXPECT_BODY")

local function expected_statuses()
   local statuses = {}
   for status in (os.getenv("LOAD_EXPECT_STATUS") or ""):gmatch("%d+") do
      statuses[tonumber(status)] = true
   end
   if not next(statuses) then
      for status = 200, 299 do
         statuses[status] = true
      end
   end
   return statuses
end

local now = ffi.new("moment")
local function now_s()
   ffi.C.clock_gettime(CLOCK_MONOTONIC, now)
   return tonumber(now.seconds) + tonumber(now.nanoseconds) / 1e9
end

-- The main thread runs `setup` and `done`. Threads share no Lua values, so each gets the address of
-- one array, in which it counts its connections that have finished.
local threads = {}
local shared_array

function setup(thread)
   shared_array = shared_array or ffi.C.calloc(thread_count, ffi.sizeof("int"))
   thread:set("finished_address", tonumber(ffi.cast("uintptr_t", shared_array)))
   thread:set("thread_index", #threads)
   table.insert(threads, thread)
end

function done()
   local all_sent, all_right = 0, 0
   for _, thread in ipairs(threads) do
      all_sent = all_sent + thread:get("sent")
      all_right = all_right + thread:get("right")
   end
   if connections then -- or else wrk has cut off the last requests
      print(string.format("Script counts: %d sent, %d answered rightly", all_sent, all_right))
   end
end

-- Each thread of the load runs the rest.
sent, right = 0, 0
local is_expected = expected_statuses()
local message, closes_s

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
   message = wrk.format()
end

local function finish_connection()
   local finished = ffi.cast("volatile int *", finished_address)
   finished[thread_index] = finished[thread_index] + 1
   local all_finished = 0
   for index = 0, thread_count - 1 do
      all_finished = all_finished + finished[index]
   end
   if all_finished >= connections then
      ffi.C.kill(ffi.C.getpid(), SIGINT) -- on which wrk prints its summary
   end
end

function delay()
   closes_s = closes_s or now_s() + duration_s
   if now_s() < closes_s then
      return 0
   end
   finish_connection()
   return FOR_EVER_MS
end

function request()
   if closes_s then -- before the load, wrk asks for one request that it does not send
      sent = sent + 1
   end
   return message
end

function response(status, _, body)
   if is_expected[status] and (not expected_body or body:find(expected_body, 1, true)) then
      right = right + 1
   end
end
