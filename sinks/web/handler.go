package web

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

// seeOther is the answer of a page that sends the browser to this address instead.
type seeOther string

func (s seeOther) Error() string { return "see " + string(s) }

func (s *Server) pageHandler(route route, pages api.Limiter) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, err := api.ParseQuery(r)
		query := normalize(given)
		if !maps.EqualFunc(given, query, slices.Equal) && route.section != "" {
			redirect(w, address(route.path, query))
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), api.RequestTime)
		defer cancel()
		v := newPageRequest(ctx, s.Dashboard, auth.ViewerOf(r), route, query)
		if err == nil {
			err = v.fill(pages)
		}
		if elsewhere, ok := errors.AsType[seeOther](err); ok {
			redirect(w, string(elsewhere))
			return
		}
		explain := func(err error) api.Problem { return api.Explain(s.Log, r, err) }
		status := v.gather(err, explain)
		if v.download != "" && status == http.StatusOK {
			if err = v.sendChart(w); err == nil {
				return
			}
			status = v.fail(explain(err))
		}
		v.addNavigation()
		s.render(w, r, status, &v.page)
	})
}

// fill works out the page's content. It makes room for the next page before a slow client has read this one.
func (v *pageRequest) fill(pages api.Limiter) error {
	if err := pages.Acquire(v.ctx); err != nil {
		return err
	}
	defer pages.Release()
	defer v.working.Wait()
	v.working.Go(v.readBilling)
	v.describeScope()
	if err := v.checkParameters(); err != nil {
		return err
	}
	return v.route.show(v)
}

// spaceInJobID matches a job id such as 1+0 that was typed into an address, where a plus sign stands for a space.
// A component's offset is small, so two ids with a space between them are not taken for one.
var spaceInJobID = regexp.MustCompile(`\b(\d+) (\d{1,3})\b`)

// switchedOn are the spellings that the reports take. The pages look only for the first.
var switchedOn = []string{"true", "1", "on", "yes"}

// normalize drops what a form leaves empty, so that addresses are fit to share. An empty
// from stays: it means all of history, where none means the last days.
func normalize(given url.Values) url.Values {
	query := url.Values{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		for _, value := range given[key] {
			if key == "job" {
				value = spaceInJobID.ReplaceAllString(value, "$1+$2")
			}
			if (key == "clip" || key == "ran") && slices.Contains(switchedOn, strings.ToLower(value)) {
				value = "true"
			}
			if value != "" || key == "from" {
				query.Add(strings.ReplaceAll(key, "_", "-"), value)
			}
		}
	}
	return query
}

func (v *pageRequest) checkParameters() error {
	for _, name := range slices.Sorted(maps.Keys(v.query)) {
		if !v.route.takes(name) && v.route.section != "" {
			return api.BadRequest("%s: this page has no such parameter", name)
		}
	}
	if err := api.RefuseRepeats(v.query, "last", "month", "measure", "top", "sort", "limit", "q"); err != nil {
		return err
	}
	if top, err := strconv.Atoi(v.query.Get("top")); err == nil && top > listRows {
		return api.BadRequest("top: a ranking has at most %d rows; its CSV has all", listRows)
	}
	return nil
}
