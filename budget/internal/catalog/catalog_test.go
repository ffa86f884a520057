package catalog_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/budget/internal/catalog"
)

func TestEveryRowIsCompleteAndReachable(t *testing.T) {
	for _, row := range catalog.ListRows() {
		_, err := time.Parse(time.DateOnly, row.Date)
		if err != nil || row.Source == "" {
			t.Errorf("%s has the source %q and the date %q", row.Model, row.Source, row.Date)
		}
		if min(row.Input, row.CacheRead, row.CacheWrite, row.Output) <= 0 {
			t.Errorf("%s lacks a rate: %+v", row.Model, row.Rates)
		}
		long := row.LongContext
		if long != (catalog.LongContext{}) && (long.Above <= 0 || long.UpTo <= long.Above || long.Max(row.Rates) != long.Rates) {
			t.Errorf("%s has an invalid longContext: %+v", row.Model, long)
		}
		for _, name := range append([]string{row.Model}, row.Aliases...) {
			if match := catalog.FindModel("", name); match.Row.Model != row.Model {
				t.Errorf("%s matches %q, expected %s", name, match.Row.Model, row.Model)
			}
		}
	}
}
