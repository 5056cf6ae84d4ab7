package billing;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;

public interface Billing {
  class Invoice implements Serializable {
    private static final long serialVersionUID = 1;
    public long id;
    public String customer;
    public BigDecimal total;
    public Invoice previous;
  }

  /** Its port, version and group. */
  String who();

  String echo(String text);

  List<Object> primitives(boolean flag, byte tiny, int whole, long large, double fraction, char letter, byte[] bytes);

  long sum(List<Long> amounts, Map<String, Long> more, long[] yetMore);

  /** The next invoice, with this one as its {@code previous}. */
  Invoice next(Invoice invoice);

  String attachment(String name);

  void fail(String message);

  void sleep(int ms) throws InterruptedException;

  String repeat(String text, int times);
}
