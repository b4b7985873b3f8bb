package child

import (
	"bufio"
	"net"
	"path/filepath"
	"testing"
)

func TestABroadcastIsSentAndCloseEndsTheMessages(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	t.Setenv("GPM_CHANNEL", path)
	channel, err := Open()
	if err != nil {
		t.Fatal(err)
	}
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	if err := channel.Broadcast("a<b"); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(conn).ReadString('\n'); line != `{"data":"a<b","type":"broadcast"}`+"\n" {
		t.Errorf("it sent %q", line)
	}
	if _, err := conn.Write([]byte("\"shutdown\"\n")); err != nil {
		t.Fatal(err)
	}
	var types []string
	for message := range channel.Messages() {
		types = append(types, message.Type)
		channel.Close()
	}
	if len(types) != 1 || types[0] != Shutdown {
		t.Errorf("it got %q", types)
	}
}
