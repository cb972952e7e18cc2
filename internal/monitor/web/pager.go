package web

import (
	"net/http"
	"strconv"
)

// pageSize keeps a page quick however many groups there are.
const pageSize = 100

// paging is how a request pages one of a page's lists.
type paging struct {
	list         string
	number, size int
	link         func(number int) string
}

// paging reads the page's number from a parameter. If anchor is set, links lead to that element.
func (s *site) paging(r *http.Request, parameter string, size int, anchor string) paging {
	number, _ := strconv.Atoi(r.Form.Get(parameter))
	if anchor != "" {
		anchor = "#" + anchor
	}
	return paging{parameter, number, size, func(number int) string { return s.varied(r, parameter, strconv.Itoa(number)) + anchor }}
}

// pager is one page of a long list.
type pager struct {
	List               string
	First, Last, Total int
	Previous, Next     string
}

func paginate[T any](p paging, all []T) ([]T, pager) {
	pages := max(1, (len(all)+p.size-1)/p.size)
	number := min(max(p.number, 1), pages)
	from, to := (number-1)*p.size, min(number*p.size, len(all))
	page := pager{List: p.list, First: from + 1, Last: to, Total: len(all)}
	if number > 1 {
		page.Previous = p.link(number - 1)
	}
	if number < pages {
		page.Next = p.link(number + 1)
	}
	return all[from:to], page
}
