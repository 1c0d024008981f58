// A session's cookie is sent only under its private path. Storage belongs to one port, unlike cookies, so the path is
// kept there: it stays out of the address bar, and a plain address that someone shared still opens.
{
  const { folder: privatePath, signedIn } = document.body.dataset;
  const root = new URL(privatePath ? "../" : "./", location);
  const item = "sluice " + root.pathname;
  if (privatePath) {
    if (signedIn) localStorage.setItem(item, privatePath);
    else if (localStorage.getItem(item) === privatePath) localStorage.removeItem(item);
    const whole = location.href;
    document.head.append(Object.assign(document.createElement("base"), { href: whole }));
    const hide = () => history.replaceState(null, "", whole.replace(`/${privatePath}/`, "/"));
    hide();
    addEventListener("pageshow", hide);
    addEventListener("beforeunload", () => history.replaceState(null, "", whole)); // Back then needs no detour.
    document.querySelector(".skip").href = location.href.split("#")[0] + "#content";
  }
  const form = document.querySelector(".sign-in");
  const known = localStorage.getItem(item);
  if (known && form && !form.querySelector("[role=alert]")) {
    form.hidden = true;
    location.replace(new URL(form.elements.next.value, new URL(known + "/", root)));
  }
}
