package pages

import (
	"flag"
	"fmt"
	"testing"

	"github.com/paperclip/paperclip/internal/tools/bench"
)

var issues = flag.Int("issues", 10_000, "issues, and as many runs")

func TestPages(t *testing.T) {
	bench.Print(
		fmt.Sprintf("The board's pages over HTTP, the mean of ten, in a company of 170 agents with %s issues and as many runs.", bench.Number(float64(*issues))),
		bench.OnStores(t, "./api/board", "BenchmarkPages", fmt.Sprint("-issues=", *issues)),
	)
}
