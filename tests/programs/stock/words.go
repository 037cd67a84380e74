// Makes, counts and sorts words for the given number of seconds.
package main

import (
	"os"
	"sort"
	"strconv"
	"time"
)

func makeWords() (words []string) {
	for i := 0; i < 2000; i++ {
		words = append(words, "w"+strconv.Itoa(i*7919%1009))
	}
	return words
}

func countWords(words []string) int {
	counts := map[string]int{}
	for _, word := range words {
		counts[word]++
	}
	sort.Strings(words)
	return len(counts)
}

func main() {
	seconds, _ := strconv.Atoi(os.Args[1])
	for end := time.Now().Add(time.Duration(seconds) * time.Second); time.Now().Before(end); {
		countWords(makeWords())
	}
}
