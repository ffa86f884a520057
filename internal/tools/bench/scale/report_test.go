package scale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/internal/tools/bench"
)

// goal is how many times longer a call may take in the large store.
const goal = 2

func report(store string, timings []timing) {
	var names []string
	groups := map[string][]timing{}
	each := [][]string{{"Call", "Small", "Large", "Ratio", "One company"}}
	for _, t := range timings {
		name, _, _ := strings.Cut(t.name, "/")
		if groups[name] == nil {
			names = append(names, name)
		}
		groups[name] = append(groups[name], t)
		if t.ratio() > goal || *named != "" {
			each = append(each, []string{"`" + t.name + "`", bench.Millis(t.small), bench.Millis(t.large), bench.Ratio(t.large, t.small), bench.Millis(t.alone)})
		}
	}
	rows := [][]string{{"Group", "Calls", "Median, large", "Median ratio", "Worst ratio", "Median, one company", "Worst, one company"}}
	for _, name := range names {
		var ratios []float64
		var large, alone []time.Duration
		for _, t := range groups[name] {
			ratios, large, alone = append(ratios, t.ratio()), append(large, t.large), append(alone, t.alone)
		}
		slowest := slices.MaxFunc(groups[name], func(a, b timing) int { return cmp.Compare(a.alone, b.alone) })
		rows = append(rows, []string{
			name, fmt.Sprint(len(ratios)), bench.Millis(bench.Median(large)), bench.Ratio(bench.Median(ratios), 1), bench.Ratio(slices.Max(ratios), 1),
			bench.Millis(bench.Median(alone)), bench.Millis(slowest.alone) + ", `" + slowest.name + "`",
		})
	}
	size := spread(*companies)
	count := func(n int) string { return bench.Number(float64(n)) }
	bench.Print(fmt.Sprintf(
		"On %s: a large store, of %s companies, %s agents, %s issues and as many runs, against a small one of %d such companies, "+
			"and one company of 170 agents with %s issues and runs. Each call is timed in the three by turns, and the median of %d counts.",
		store, count(size.Companies), count(size.Agents), count(size.Issues), fewCompanies(), count(*issues), *rounds,
	), rows)
	switch {
	case *named != "":
		bench.Print("Each call:", each)
	case len(each) > 1:
		bench.Print(fmt.Sprintf("The calls beyond %dx:", goal), each)
	}
}
