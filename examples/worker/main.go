// Worker answers gpm's calls through the package ipc/child.
//
//	go build -o worker ./examples/worker
//	gpm start worker -i 4 --wait-ready
//	gpm config set worker factor 3
//	seq 10 | gpm map worker
package main

import (
	"encoding/json"
	"log"

	"gpm/ipc/child"
)

type config struct{ Factor float64 }

func main() {
	channel, err := child.Open()
	if err == nil {
		err = channel.Ready()
	}
	if err != nil {
		log.Fatal(err)
	}
	usual := config{Factor: 2}
	current := usual
	for message := range channel.Messages() {
		var err error
		switch message.Type {
		case child.Config:
			current = usual
			err = json.Unmarshal(message.Data, &current)
		case child.Call:
			var number float64
			failure := json.Unmarshal(message.Data, &number)
			err = channel.Reply(message, number*current.Factor, failure)
		case child.Shutdown:
			return
		}
		if err != nil {
			log.Print(err)
		}
	}
}
