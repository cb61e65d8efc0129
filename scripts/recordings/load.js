// Users who ask for /items and /search in turn, and think for 0.1 to 0.3 s after each reply.
// k6's options say how many there are.
import http from "k6/http";
import { sleep } from "k6";

export default function () {
  for (const name of ["/items", "/search"]) {
    http.get(`http://127.0.0.1:${__ENV.PORT}${name}`, { tags: { name } });
    sleep(0.1 + 0.2 * Math.random());
  }
}
