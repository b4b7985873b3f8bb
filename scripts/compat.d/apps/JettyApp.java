import java.net.InetSocketAddress;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.handler.ResourceHandler;

public class JettyApp {
    public static void main(String[] arguments) throws Exception {
        var files = new ResourceHandler();
        files.setResourceBase(".");
        files.setRedirectWelcome(false);
        var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))));
        server.setHandler(files);
        server.start();
    }
}
