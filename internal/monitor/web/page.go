package web

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/tidemark/internal/monitor"
)

//go:embed templates static
var files embed.FS

var templates = template.Must(template.New("").Funcs(formats).ParseFS(files, "templates/*.html"))

// view is what a handler wants shown: a template with its data, or else another address.
type view struct {
	template, title string
	data            any
	// live pages refresh themselves.
	live     bool
	redirect string
}

// failure is an error with its own page.
type failure struct {
	status         int
	Title, Details string
}

func (f *failure) Error() string { return f.Title + ": " + f.Details }

func problem(status int, title, details string) error { return &failure{status, title, details} }

// frame is the data of the layout around every page.
type frame struct {
	Title, Cluster string
	Body           template.HTML
	Snapshot       *monitor.Snapshot
	Age            time.Duration
	Stale          bool
	RefreshMillis  int64
}

func (s *Server) page(handle func(*http.Request) (view, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		var v view
		err := r.ParseForm()
		if err != nil {
			err = problem(http.StatusBadRequest, "The request cannot be read", err.Error())
		} else {
			v, err = handle(r)
		}
		if err != nil {
			f, ok := errors.AsType[*failure](err)
			if !ok {
				f = &failure{http.StatusBadGateway, "That did not work", err.Error()}
			}
			status, v = f.status, view{template: "problem.html", title: f.Title, data: f}
		}
		if v.redirect != "" {
			http.Redirect(w, r, v.redirect, http.StatusSeeOther)
			return
		}
		page, err := s.render(v)
		if err != nil {
			s.Logger.Error("A page cannot be shown", "path", r.URL.Path, "error", err)
			http.Error(w, "The page cannot be shown: "+err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = w.Write(page) // the visitor may have left
	})
}

func (s *Server) render(v view) ([]byte, error) {
	var body, page bytes.Buffer
	if err := templates.ExecuteTemplate(&body, v.template, v.data); err != nil {
		return nil, err
	}
	interval := s.Monitor.Interval()
	f := frame{Title: v.title, Cluster: s.ClusterName, Body: template.HTML(body.String()), Snapshot: s.Monitor.Snapshot()}
	f.Age, _ = f.Snapshot.Age(s.Now())
	f.Stale = f.Age > 3*interval+f.Snapshot.Took+time.Second
	if v.live {
		f.RefreshMillis = min(max(interval/2, time.Second), 5*time.Second).Milliseconds()
	}
	err := templates.ExecuteTemplate(&page, "layout.html", f)
	return page.Bytes(), err
}

// link builds an address from pairs of parameter and value, leaving out empty values except that of "name".
// Names go in the query, because browsers and proxies rewrite a path that holds ".." or "%2F".
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" || pairs[i] == "name" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// pageSize keeps a page quick however many groups or partitions there are.
const pageSize = 100

// pager is one page of a long list.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

func paginate[T any](r *http.Request, all []T) ([]T, pager) {
	pages := max(1, (len(all)+pageSize-1)/pageSize)
	number, _ := strconv.Atoi(r.Form.Get("page"))
	number = min(max(number, 1), pages)
	address := func(number int) string {
		if number < 1 || number > pages {
			return ""
		}
		query := r.URL.Query()
		query.Set("page", strconv.Itoa(number))
		return r.URL.Path + "?" + query.Encode()
	}
	from, to := (number-1)*pageSize, min(number*pageSize, len(all))
	return all[from:to], pager{from + 1, to, len(all), address(number - 1), address(number + 1)}
}
