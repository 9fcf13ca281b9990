package main

import (
	"fmt"
	"math"
	"slices"
)

// series holds one measurement for each round. Those of one round are taken close
// together, so differences and ratios are formed round by round.
type series []float64

func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Round(q*float64(len(s)-1)))]
}

func (s series) with(other series, combine func(a, b float64) float64) series {
	combined := make(series, len(s))
	for i := range s {
		combined[i] = combine(s[i], other[i])
	}
	return combined
}

func (s series) less(other series) series {
	return s.with(other, func(a, b float64) float64 { return a - b })
}

func (s series) over(other series) series {
	return s.with(other, func(a, b float64) float64 { return a / b })
}

func (s series) percentOver(other series) series {
	return s.with(other, func(a, b float64) float64 { return 100 * (a/b - 1) })
}

func (s series) String() string {
	return fmt.Sprintf("%.2f [%.2f, %.2f]", s.quantile(0.5), s.quantile(0.25), s.quantile(0.75))
}

// slowdown gives the mean by which s exceeds base, with a 95% confidence interval.
func (s series) slowdown(base series) string {
	var sum, squares float64
	for _, percent := range s.percentOver(base) {
		sum, squares = sum+percent, squares+percent*percent
	}
	n := float64(len(s))
	student := 1.96 + 2.4/(n-1) + 3/((n-1)*(n-1)) // within 1% of Student's t from five rounds on
	return fmt.Sprintf("%+.2f%% ± %.2f (95%%, %d pairs)", sum/n, student*math.Sqrt((squares-sum*sum/n)/(n-1)/n), len(s))
}

// alternate measures without and with a tracer, in an order that flips each round.
func alternate(rounds int, start func() (stop func()), measure func() float64) (plain, traced series) {
	for round := range rounds {
		if round%2 == 0 {
			plain = append(plain, measure())
		}
		stop := start()
		traced = append(traced, measure())
		stop()
		if round%2 == 1 {
			plain = append(plain, measure())
		}
	}
	return plain, traced
}
