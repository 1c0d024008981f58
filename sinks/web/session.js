// A session's cookie is sent only under its private path, so whoever learns that path can catch the cookie on another
// port. This keeps the path out of the address bar and out of links, which are then safe to share. It is kept in
// storage, which unlike cookies belongs to one port, so a plain address still finds the session.
{
  const { folder: privatePath, signedIn } = document.body.dataset;
  const root = new URL(privatePath ? "../" : "./", location);
  const item = "sluice " + root.pathname;
  if (privatePath) {
    if (signedIn) localStorage.setItem(item, privatePath);
    else if (localStorage.getItem(item) === privatePath) localStorage.removeItem(item);
    const hide = () => history.replaceState(null, "", loadedFrom.replace(`/${privatePath}/`, "/"));
    hide();
    addEventListener("pageshow", hide);
    // Back then leads straight to the page, and not by way of the sign-in form.
    addEventListener("beforeunload", () => history.replaceState(null, "", loadedFrom));
    document.querySelector(".skip").href = location.href.split("#")[0] + "#content";

    // Links and forms lead to the private path only in the instant in which one is followed.
    const base = Object.assign(document.createElement("base"), { href: loadedFrom });
    const followPrivately = (event) => {
      if (event.button > 1) return; // The right button opens the menu that copies a link.
      document.head.append(base);
      setTimeout(() => base.remove());
    };
    for (const type of ["click", "auxclick", "submit"]) addEventListener(type, followPrivately);
  }
  const form = document.querySelector(".sign-in");
  const known = localStorage.getItem(item);
  if (known && form && !form.querySelector("[role=alert]")) {
    form.hidden = true;
    location.replace(new URL(form.elements.next.value, new URL(known + "/", root)));
  }
}
