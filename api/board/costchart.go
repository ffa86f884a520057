package board

import (
	"math"
	"strings"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
)

// costChart is spending over time. Its coordinates are percentages of the plot, from the top left,
// so that it fits any width while its text keeps its size.
type costChart struct {
	Columns []costColumn
	Grid    []gridLine
	// Slot is the width of a column, and Bar that of its bar.
	Slot, Bar float64
}

type costColumn struct {
	budget.Amounts
	// Name is its day or month, and Tick its label on the axis, if it has one.
	Name, Tick       string
	X, BarX, Middle  float64
	Y, Height, Guess float64 // Guess is the height of the estimated part
}

type gridLine struct {
	Y     float64
	Label string
}

// maxTickCount is how many labels fit under the plot on a phone.
const maxTickCount = 5

func newCostChart(p costPeriod, m costMetric, days []budget.Total) (c costChart) {
	name, tick, months, step := "Mon 2 Jan", "2 Jan", 0, 1
	if p.Monthly {
		name, tick, months, step = "January 2006", "Jan", 1, 0
	}
	var peak int64
	for at := p.From; at.Before(p.To); at = at.AddDate(0, months, step) {
		col := costColumn{Name: at.Format(name), Tick: at.Format(tick)}
		for ; len(days) > 0 && days[0].Day.Before(at.AddDate(0, months, step)); days = days[1:] {
			col.Amounts = col.Add(days[0].Amounts)
		}
		c.Columns, peak = append(c.Columns, col), max(peak, m.valueOf(col.Amounts))
	}
	top := c.addGridLines(m, peak)
	c.Slot = 100 / float64(len(c.Columns))
	c.Bar = c.Slot * 0.7
	every := (len(c.Columns) + maxTickCount - 1) / maxTickCount
	for i := range c.Columns {
		col := &c.Columns[i]
		col.X = float64(i) * c.Slot
		col.BarX, col.Middle = col.X+(c.Slot-c.Bar)/2, col.X+c.Slot/2
		if n := m.valueOf(col.Amounts); n > 0 {
			col.Height = max(percentOf(n, top), 0.5)
		}
		col.Y = 100 - col.Height
		if !m.Tokens {
			col.Guess = min(percentOf(int64(col.Estimated), top), col.Height)
		}
		if i%every != 0 {
			col.Tick = ""
		}
	}
	return c
}

// addGridLines draws up to four grid lines above zero, at round values, and returns the highest.
func (c *costChart) addGridLines(m costMetric, peak int64) (top int64) {
	step := int64(core.Cent)
	if m.Tokens {
		step = 1
	}
	for i := 0; step*4 < peak; i++ {
		step = step * []int64{4, 5, 4}[i%3] / 2 // 1, 2, 5, 10 and so on
	}
	top = max((peak+step-1)/step, 1) * step
	for n := int64(0); n <= top; n += step {
		label := m.format(n)
		if !m.Tokens && step >= int64(core.Dollar) {
			label = "$" + formatCompactCount(n/int64(core.Dollar))
		}
		c.Grid = append(c.Grid, gridLine{100 - percentOf(n, top), strings.TrimSuffix(label, ".00")})
	}
	return top
}

// percentOf returns a part of a whole, between 0 and 100.
func percentOf(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(min(max(float64(part)/float64(whole), 0), 1)*1e4) / 100
}
