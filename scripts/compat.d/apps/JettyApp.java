import java.net.InetSocketAddress;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.handler.ContextHandler;
import org.eclipse.jetty.server.handler.ResourceHandler;

public class JettyApp {
    public static void main(String[] arguments) throws Exception {
        var files = new ResourceHandler();
        files.setResourceBase(".");
        var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))));
        var context = new ContextHandler("/");
        context.setHandler(files);
        server.setHandler(context);
        server.start();
    }
}
