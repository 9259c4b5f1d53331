// Package ceil rounds whole numbers up. It is not for other programs.
package ceil

// Div returns how many parts of a positive size it takes to hold n, which is not negative.
func Div(n, size int) int { return (n + size - 1) / size }
