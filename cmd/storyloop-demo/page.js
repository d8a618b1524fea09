// Keeps the thread up to date, and leaves a half-written reply alone.
const live = document.getElementById("live");
let shown = live.innerHTML;

setInterval(async () => {
  const page = await fetch(location.href).then((r) => r.text(), () => "");
  const next = new DOMParser().parseFromString(page, "text/html").getElementById("live");
  if (next && next.innerHTML !== shown) live.innerHTML = shown = next.innerHTML;
}, 1000);
