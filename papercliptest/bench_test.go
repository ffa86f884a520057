package papercliptest_test

import "testing"

// BenchmarkMonth times 30 days of ten agents with a daily routine each, set-up included.
func BenchmarkMonth(b *testing.B) {
	for b.Loop() {
		if done, _ := simulateMonth(b); done != 300 {
			b.Fatalf("%d issues are done, want 300", done)
		}
	}
}
