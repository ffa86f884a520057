package reads

import (
	"flag"
	"fmt"
	"testing"

	"github.com/paperclip/paperclip/internal/tools/bench"
)

var issues = flag.Int("issues", 10_000, "issues, and as many runs")

func TestReads(t *testing.T) {
	bench.Print(
		fmt.Sprintf("Reads in process, the mean of ten, in a company of 20 agents with %s issues and as many runs.", bench.Number(float64(*issues))),
		bench.OnStores(t, "./internal/testutil/bulk", "BenchmarkReads", fmt.Sprint("-issues=", *issues)),
	)
}
