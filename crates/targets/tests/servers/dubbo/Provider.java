package billing;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.RpcContext;

/** Serves Billing plainly, and as version 2.0 in group eu. Arguments: REGISTRY PROTOCOL:PORT... */
public final class Provider implements Billing {
  private final String variant;

  private Provider(String variant) {
    this.variant = variant;
  }

  public static void main(String[] args) throws InterruptedException {
    ApplicationConfig application = new ApplicationConfig("billing");
    application.setQosEnable(false);
    RegistryConfig registry = new RegistryConfig(args[0]);
    registry.setUseAsConfigCenter(false);
    registry.setUseAsMetadataCenter(args[0].contains("register-mode=instance"));
    registry.setTimeout(60_000);
    DubboBootstrap bootstrap = DubboBootstrap.getInstance().application(application).registry(registry);
    for (String protocol : Arrays.copyOfRange(args, 1, args.length)) {
      String[] parts = protocol.split(":");
      bootstrap.protocol(new ProtocolConfig(parts[0], Integer.parseInt(parts[1])));
    }
    ServiceConfig<Billing> european = service("2.0 eu");
    european.setVersion("2.0");
    european.setGroup("eu");
    bootstrap.service(service("plain")).service(european).start();
    System.out.println("serving");
    Thread.currentThread().join();
  }

  private static ServiceConfig<Billing> service(String variant) {
    ServiceConfig<Billing> service = new ServiceConfig<>();
    service.setId(variant.replace(" ", "-"));
    service.setInterface(Billing.class);
    service.setRef(new Provider(variant));
    return service;
  }

  @Override
  @SuppressWarnings("deprecation") // Dubbo 2.7 has no other way.
  public String who() {
    return RpcContext.getContext().getUrl().getPort() + " " + variant;
  }

  @Override
  public String echo(String text) {
    return text;
  }

  @Override
  public List<Object> primitives(
      boolean flag, byte tiny, int whole, long large, double fraction, char letter, byte[] bytes) {
    return new ArrayList<>(List.of(flag, tiny, whole, large, fraction, letter, bytes));
  }

  @Override
  public long sum(List<Long> amounts, Map<String, Long> more, long[] yetMore) {
    return amounts.stream().reduce(0L, Long::sum)
        + more.values().stream().reduce(0L, Long::sum)
        + Arrays.stream(yetMore).sum();
  }

  @Override
  public Invoice next(Invoice invoice) {
    Invoice next = new Invoice();
    next.id = invoice.id + 1;
    next.customer = invoice.customer + invoice.customer.length();
    next.total = invoice.total.add(BigDecimal.ONE);
    next.previous = invoice;
    return next;
  }

  @Override
  @SuppressWarnings("deprecation")
  public String attachment(String name) {
    return RpcContext.getContext().getAttachment(name);
  }

  @Override
  public void fail(String message) {
    throw new IllegalStateException(message);
  }

  @Override
  public void sleep(int ms) throws InterruptedException {
    Thread.sleep(ms);
  }

  @Override
  public String repeat(String text, int times) {
    return text.repeat(times);
  }
}
