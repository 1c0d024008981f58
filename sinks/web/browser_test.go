package web_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testInBrowser drives one Chromium through nginx. The administrator signs in with the token, and the others sign on.
func testInBrowser(t *testing.T, s server) {
	proxy, b := startNginx(t, s), newBrowser(t)
	signOn := func(t *testing.T, name string) browser {
		b := b.at(t, proxy+"/sluice")
		b.sendHeaders(network.Headers{
			"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":pass")),
		})
		return b
	}
	t.Run("administrator", func(t *testing.T) {
		b := b.at(t, proxy+"/plain")
		signInAndKeepTheCookie(b)
		useTheControls(b)
		b.tour(map[string][]string{
			"?" + march:     {markupLab, sqlName, formulaName},
			"jobs?user=mal": {markupName, markupLab, sqlName, formulaName},
			"account?" + march + "&account=" + url.QueryEscape(markupLab): {markupName, markupLab},
			"job?cluster=lab&job=21":               {markupName, markupLab, "billed_rgu_hours"},
			"?from=" + url.QueryEscape(markupName): {"onerror"},
			"users?sort=-billed_rgu_hours":         {"ada"},
			"cluster?cluster=lab&" + march:         {"Utilization", "Needed GPUs", "short"},
			"array?cluster=lab&array=30":           {"30_1", "SIGKILL"},
			"invoice?invoice=1":                    {"Charges"},
			"rates":                                {"a100"},
			"health":                               {"mystery"},
		})
		b.follow(chromedp.Click(chromedp.CSS(".top button")))
		assert.Contains(t, b.text(), "Usage data is personal")
	})
	t.Run("supervisor", func(t *testing.T) {
		b := signOn(t, "Grace")
		b.tour(map[string][]string{
			"supervisor?supervisor=Grace": {"under your supervision", "of 2 RGU-years left", "Steady use", "held back"},
			"supervisors":                 {"../Alan <b> (in part)"},
			"invoices":                    {"2025-04"},
			"search?q=A":                  {"ada"},
		})
		b.open("jobs?sort=-rgu_hours")
		assert.Equal(t, []string{"ada", "bob"}, owners(b.text()))
	})
	t.Run("student", func(t *testing.T) {
		b := signOn(t, "Ada")
		b.tour(map[string][]string{
			"?" + march:             {"only your own jobs (ada)", "of 2 RGU-years left", "it recovers on"},
			"fairshare":             {"Account recovers"},
			"job?cluster=lab&job=3": {"no such job"},
			"health":                {"Only administrators"},
		})
		b.open("jobs")
		assert.Equal(t, []string{"ada"}, owners(b.text()))
	})
}

// tour opens pages, looks for some words on each, and checks its layout on a phone and on a desktop.
func (b browser) tour(pages map[string][]string) {
	layoutFaults := readFile(b.t, "testdata/layout.js")
	for address, wanted := range pages {
		b.open(address)
		for _, width := range []int64{360, 1280} {
			b.do(chromedp.EmulateViewport(width, 740))
			assert.Empty(b.t, b.eval(layoutFaults), "%s at %d pixels", address, width)
		}
		text := b.text()
		for _, words := range wanted {
			assert.Contains(b.t, text, words, address)
		}
	}
}

func signInAndKeepTheCookie(b browser) {
	t := b.t
	// A shared address asks for the token, and then opens. The private path stays out of the address bar.
	const shared = "jobs?" + march + "&user=ada"
	b.open(shared)
	assert.NotContains(t, b.text(), "ada")
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=token]"), token+kb.Enter))
	assert.Equal(t, []string{"ada"}, owners(b.text()))
	assert.Equal(t, b.url+"/"+shared, b.eval("location.href"))

	// A link that is copied lacks it too, and one that is followed has it.
	b.do(chromedp.Click(chromedp.CSS("h1")))
	b.await(`![...document.links].some(link => link.href.includes("/s-"))`)
	assert.Regexp(t, `/plain/s-\w{16}/api/v1/jobs\?`, b.eval(`new Promise(resolve => {
		addEventListener("click", event => (event.preventDefault(), resolve(event.target.href)), {once: true});
		document.querySelector(".sources a").click();
	})`))

	// Another server of the host is sent no cookie, and so has none to use.
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%d cookies", len(r.Cookies()))
	}))
	defer neighbour.Close()
	b.at(t, neighbour.URL).open("plain/" + shared)
	assert.Equal(t, "0 cookies", b.text())

	b.open(shared)
	assert.Equal(t, []string{"ada"}, owners(b.text()), "a plain address finds the session")
}

func useTheControls(b browser) {
	t := b.t
	b.open("user?user=ada&" + march)

	// Marks take their colours from the style sheet, in both schemes.
	const colours = `[getComputedStyle(document.body).backgroundColor,
		getComputedStyle(document.querySelector("path.bar")).fill]`
	assert.Equal(t, "rgb(245, 246, 248),rgb(0, 114, 178)", b.eval(colours))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	require.NoError(t, err)
	assert.Equal(t, "rgb(15, 19, 24),rgb(47, 143, 208)", b.eval(colours))

	// A live page replaces its content, but keeps its slow panels.
	assert.Equal(t, "Left out,Fair-share factor", b.eval(`(document.querySelector(".figures").remove(), refresh())
		.then(() => document.body.innerText.match(/Left out|Fair-share factor/g))`))

	// The keyboard moves through a chart, shows its values, and leads to the jobs.
	b.do(chromedp.EmulateViewport(360, 740), chromedp.Focus(chromedp.CSS(".columns > a:last-child")),
		chromedp.KeyEvent(kb.Home), chromedp.KeyEvent(kb.ArrowRight))
	tip := b.eval(`document.activeElement.querySelector(".tip").innerText`)
	assert.Equal(t, "Sun 2 Mar 2025 A100-SXM4-40GB 112", strings.Join(strings.Fields(tip), " "))
	assert.Equal(t, "true", b.eval(`(box => box.width > 0 && box.left >= 0 && box.right <= innerWidth)(
		document.activeElement.querySelector(".tip").getBoundingClientRect())`), "the values show on the screen")
	b.follow(chromedp.KeyEvent(kb.Enter))
	assert.Contains(t, b.text(), "RGU-hours 112 ")

	// The form offers choices and filters, a heading sorts, and Back goes back.
	b.open("jobs?" + march)
	b.do(chromedp.EmulateViewport(1280, 740), chromedp.Click(chromedp.CSS(".controls summary")),
		chromedp.Focus(chromedp.CSS("[name=user]")))
	b.await(`[...document.querySelector("[name=user]").list.options].some(option => option.value === "bob")`)
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=user]"), "bob"+kb.Enter))
	b.follow(chromedp.Click(chromedp.CSS(`th a[href*="sort=-elapsed"]`)))
	assert.Equal(t, []string{"bob"}, owners(b.text()))
	assert.Contains(t, b.eval(`document.querySelector("tbody tr").innerText`), "into-april")
	b.eval("history.back()")
	b.await(`location.search.endsWith("user=bob") && !document.querySelector("[aria-sort] a[href*=elapsed]") &&
		document.readyState === "complete" && document.querySelector("tbody")`)

	// The slash key leads to the search box, which sends no period.
	b.eval(`document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "/", bubbles: true}))`)
	b.follow(chromedp.KeyEvent("100" + kb.Enter))
	assert.Contains(t, b.text(), "ada-private-filler")
}
