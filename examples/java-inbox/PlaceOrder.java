import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/**
 * Saves an order and schedules its reminder in one transaction: both happen, or neither does.
 *
 * <pre>java -cp postgresql.jar PlaceOrder.java 'jdbc:postgresql://127.0.0.1/shop?user=shop'</pre>
 */
public final class PlaceOrder {
  private PlaceOrder() {}

  /** Places order 1 and commits, then places order 2 and rolls back. */
  public static void main(String[] arguments) throws SQLException {
    if (arguments.length != 1) {
      System.err.println("usage: java -cp DRIVER.jar PlaceOrder.java JDBC_URL");
      System.exit(2);
    }
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      try (Statement statement = connection.createStatement()) {
        statement.execute("CREATE TABLE IF NOT EXISTS example_orders (id BIGINT NOT NULL)");
      }
      connection.setAutoCommit(false);

      place(connection, 1);
      connection.commit();
      System.out.println("Order 1 is committed, so the job remind-1 will exist.");

      place(connection, 2);
      connection.rollback();
      System.out.println("Order 2 is rolled back, so the job remind-2 never will.");
    }
  }

  private static void place(Connection connection, long order) throws SQLException {
    try (PreparedStatement insert =
        connection.prepareStatement("INSERT INTO example_orders (id) VALUES (?)")) {
      insert.setLong(1, order);
      insert.executeUpdate();
    }

    // Only a number and a time go into this JSON. Use a JSON library for anything that users wrote.
    Instant tomorrow = Instant.now().plus(Duration.ofDays(1)).truncatedTo(ChronoUnit.SECONDS);
    String job =
        """
        {"name": "remind-%1$s", "at": "%2$s",
         "http": {"url": "http://127.0.0.1:8080/remind", "body": {"order": %1$s}}}
        """
            .formatted(order, tomorrow);
    try (PreparedStatement insert =
        connection.prepareStatement("INSERT INTO tickring_inbox (op, body) VALUES ('apply', ?)")) {
      insert.setString(1, job);
      insert.executeUpdate();
    }
  }
}
