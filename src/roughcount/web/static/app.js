// The frame of the page: its two tabs and the choice of model.

import { $, json, refreshStatus, reporting } from "./common.js";
import { recountAll } from "./count.js";
import { openLesson } from "./teach.js";

async function showTab() {
  const open = location.hash === "#teach" ? "teach" : "count";
  for (const name of ["count", "teach"]) {
    $(`${name}-view`).hidden = name !== open;
    $(`${name}-tab`).ariaCurrent = name === open ? "page" : null;
  }
  await refreshStatus();
  if (open === "teach") await openLesson();
  else recountAll();
}

$("problem-close").onclick = () => ($("problem").hidden = true);
$("model").onchange = reporting(async () => {
  await json("PUT", "api/model", { name: $("model").value }).finally(refreshStatus);
  recountAll();
});
addEventListener("hashchange", reporting(showTab));
reporting(showTab)();
