// Command gosignals handles the signals whose numbers it is given, and prints the one that comes.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
)

func main() {
	signals := make(chan os.Signal, 1)
	for _, arg := range os.Args[1:] {
		number, _ := strconv.Atoi(arg)
		signal.Notify(signals, syscall.Signal(number))
	}
	fmt.Println("listening")
	fmt.Printf("got %d\n", <-signals)
}
