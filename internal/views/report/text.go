package report

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }
