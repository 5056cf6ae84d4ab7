import static org.quartz.CalendarIntervalScheduleBuilder.calendarIntervalSchedule;
import static org.quartz.CronScheduleBuilder.cronSchedule;
import static org.quartz.DailyTimeIntervalScheduleBuilder.dailyTimeIntervalSchedule;
import static org.quartz.SimpleScheduleBuilder.simpleSchedule;

import java.math.BigDecimal;
import java.sql.Connection;
import java.time.DayOfWeek;
import java.util.*;
import org.quartz.*;
import org.quartz.Calendar;
import org.quartz.DateBuilder.IntervalUnit;
import org.quartz.impl.calendar.*;
import org.quartz.impl.jdbcjobstore.JobStoreTX;
import org.quartz.simpl.SimpleClassLoadHelper;
import org.quartz.spi.OperableTrigger;
import org.quartz.utils.*;

/**
 * Has Quartz write seeded, varied jobs into its own tables, as they would stand at an instant. Prints a line for each
 * trigger: its group, its name, and its next 20 fires.
 *
 * <p>Arguments: JDBC URL, table prefix, useProperties, the instant, the number of jobs.
 */
public class FillTables {
  public static class Plain implements Job {
    public void execute(JobExecutionContext context) {}
  }

  @DisallowConcurrentExecution
  @PersistJobDataAfterExecution
  public static class Stateful extends Plain {}

  public static class Lunar extends BaseCalendar {}

  public static class Custom extends org.quartz.impl.triggers.SimpleTriggerImpl {
    @Override
    public boolean hasAdditionalProperties() {
      return true;
    }
  }

  static final long MINUTE = 60_000, DAY = 1_440 * MINUTE;
  static final Random random = new Random(7);
  static final JobStoreTX store = new JobStoreTX();
  static long now;

  public static void main(String[] args) throws Exception {
    boolean useProperties = Boolean.parseBoolean(args[2]);
    now = Long.parseLong(args[3]);
    open(args[0], args[1], useProperties);
    storeCalendars();
    storeSamples(useProperties);
    for (int n = 0; n < Integer.parseInt(args[4]); n++) {
      JobDetail job = JobBuilder.newJob(Plain.class).withIdentity("job" + n, pick("DEFAULT", "billing", "报表")).build();
      store.storeJob(job, false);
      for (int more = n % 5 == 0 ? 3 : 1; more > 0; more--) storeVaried(job, job.getKey().getName() + "-" + more);
    }
    System.exit(0);
  }

  static void open(String url, String prefix, boolean useProperties) throws Exception {
    boolean postgres = url.startsWith("jdbc:postgresql");
    String driver = postgres ? "org.postgresql.Driver" : "org.mariadb.jdbc.Driver";
    var pool = new C3p0PoolingConnectionProvider(driver, url, postgres ? "postgres" : "root", "", 2, null);
    var script = JobStoreTX.class.getResourceAsStream(postgres ? "tables_postgres.sql" : "tables_mysql_innodb.sql");
    String sql = new String(script.readAllBytes()).replaceAll("(?m)^(#|--).*$", "").replace("QRTZ_", prefix);
    try (Connection connection = pool.getConnection()) {
      for (String statement : sql.split(";")) if (!statement.isBlank()) connection.createStatement().execute(statement);
    }
    DBConnectionManager.getInstance().addConnectionProvider("test", pool);
    store.setDataSource("test");
    store.setInstanceName("test");
    store.setTablePrefix(prefix);
    store.setUseProperties(String.valueOf(useProperties));
    if (postgres) store.setDriverDelegateClass("org.quartz.impl.jdbcjobstore.PostgreSQLDelegate");
    store.initialize(new SimpleClassLoadHelper(), null);
  }

  static void storeCalendars() throws Exception {
    var holidays = new HolidayCalendar(TimeZone.getTimeZone("Asia/Shanghai"));
    var annual = new AnnualCalendar();
    for (int n = 0; n < 40; n++) {
      holidays.addExcludedDate(new Date(now + random.nextInt(200) * DAY));
      annual.setDayExcluded(new GregorianCalendar(2000, random.nextInt(12), 1 + random.nextInt(28)), true);
    }
    var monthly = new MonthlyCalendar();
    for (int day : new int[] {1, 2, 15, 31}) monthly.setDayExcluded(day, true);
    var office = new DailyCalendar("08:00", "19:30:15:500");
    office.setInvertTimeRange(true);
    var night = new CronCalendar(null, "* * 0-5,23 ? * MON-FRI", TimeZone.getTimeZone("Asia/Kolkata"));
    store.storeCalendar("holidays", holidays, false, false);
    store.storeCalendar("annual", annual, false, false);
    store.storeCalendar("monthly", monthly, false, false);
    store.storeCalendar("workdays", new WeeklyCalendar(holidays, TimeZone.getTimeZone("PST")), false, false);
    store.storeCalendar("lunch", new DailyCalendar("12:00", "14:00"), false, false);
    store.storeCalendar("office", office, false, false);
    store.storeCalendar("night", night, false, false);
    store.storeCalendar("lunar", new Lunar(), false, false);
  }

  /** The jobs of the group "samples", whose every field the test knows. */
  static void storeSamples(boolean textOnly) throws Exception {
    var data = new JobDataMap(Map.of("text a=b", "left out", "greeting", " 你好 😀\n\0a=b"));
    if (!textOnly) {
      data.putAll(Map.of("int", -7, "long", 1L << 40, "float", 0.1f, "flag", true, "date", new Date(now)));
      data.putAll(Map.of("money", new BigDecimal("-0.050"), "enum", DayOfWeek.MONDAY, "id", new UUID(1, 2)));
      data.put("nested", new TreeMap<>(Map.of("ids", new ArrayList<>(List.of(1, 2)), "tags", new String[] {"a"})));
      data.put("object", new Random(1));
    }
    var hourly = cronSchedule("0 0 * * * ?").inTimeZone(TimeZone.getTimeZone("UTC"));
    JobBuilder stateful = JobBuilder.newJob(Stateful.class).withDescription("Sends bills").usingJobData(data);
    storeSample(stateful, "data", TriggerBuilder.newTrigger().withSchedule(hourly).usingJobData("region", "east"));
    storeSample(JobBuilder.newJob(Plain.class), "paused", TriggerBuilder.newTrigger().withSchedule(hourly));
    store.pauseTrigger(new TriggerKey("paused", "samples"));
    var lunar = TriggerBuilder.newTrigger().withSchedule(hourly).modifiedByCalendar("lunar");
    storeSample(JobBuilder.newJob(Plain.class), "lunar", lunar);
    var custom = new Custom();
    custom.setKey(new TriggerKey("custom", "samples"));
    custom.setJobKey(new JobKey("paused", "samples"));
    custom.setStartTime(new Date(now));
    custom.computeFirstFireTime(null);
    store.storeTrigger(custom, false);
  }

  static void storeSample(JobBuilder job, String name, TriggerBuilder<?> builder) throws Exception {
    builder.withIdentity(name, "samples").forJob(name, "samples").startAt(new Date(now));
    var trigger = (OperableTrigger) builder.build();
    trigger.computeFirstFireTime(null);
    store.storeJobAndTrigger(job.withIdentity(name, "samples").build(), trigger);
  }

  static void storeVaried(JobDetail job, String name) throws Exception {
    long start = now + (random.nextInt(8_000) - 6_000) * MINUTE;
    var builder = TriggerBuilder.newTrigger().withIdentity(name, job.getKey().getGroup()).forJob(job);
    int kind = random.nextInt(5);
    ScheduleBuilder<?> schedule = kind < 2 ? cron() : kind == 2 ? simple() : kind == 3 ? calendarInterval() : daily();
    builder.withSchedule(schedule);
    builder.startAt(new Date(kind == 3 && random.nextBoolean() ? start - random.nextInt(400) * DAY : start));
    if (random.nextInt(5) == 0) builder.endAt(new Date(start + (5 + random.nextInt(60)) * DAY));
    // Quartz searches a century before it gives up on a trigger whose every time is excluded.
    if (random.nextInt(3) == 0) {
      builder.modifiedByCalendar(pick("holidays", "annual", "monthly", "workdays", "lunch", "office", "night"));
      builder.endAt(new Date(start + 400 * DAY));
    }
    var trigger = (OperableTrigger) builder.build();
    Calendar calendar = trigger.getCalendarName() == null ? null : store.retrieveCalendar(trigger.getCalendarName());
    trigger.computeFirstFireTime(calendar);
    while (trigger.getNextFireTime() != null && trigger.getNextFireTime().getTime() <= now) trigger.triggered(calendar);
    store.storeTrigger(trigger, false);

    var line = new StringBuilder(job.getKey().getGroup() + " " + name);
    for (int n = 0; n < 20 && trigger.getNextFireTime() != null; n++) {
      line.append(" ").append(trigger.getNextFireTime().getTime());
      trigger.triggered(calendar);
    }
    System.out.println(line);
  }

  static ScheduleBuilder<?> cron() {
    String second = pick("0", "0", "30", "10,40", "0/0");
    String minute = pick("0", "17", "*/20", "5/25", "50-10/10", "15,45", "0,,30");
    String hour = pick("*", "9", "0", "2", "1-3", "22-4/3", "/6", "8-18/2");
    String month = pick("*", "*", "*", "JAN-JUN", "11-3", "2/3", "mar,oct", "FEB-DEC/2");
    String monthday = pick("*", "1", "31", "*/7", "28-3", "L", "L-4", "LW", "1W", "15W", "30W", "L-2W", "3,9W", "5C");
    String weekday = pick("MON-FRI", "1", "6-2", "2/2", "6L", "L", "3#2", "SAT#5", "sun,wed", "MON/2", "2,6#1");
    String days = random.nextBoolean() ? monthday + " " + month + " ?" : "? " + month + " " + weekday;
    String year = pick("", "", "", " *", " 2030-2032", " 2031/2");
    return cronSchedule(String.join(" ", second, minute, hour, days) + year).inTimeZone(zone());
  }

  static ScheduleBuilder<?> simple() {
    long interval = pick(90_500L, 7 * MINUTE, 60 * MINUTE, 13 * 60 * MINUTE, DAY, 7 * DAY);
    return simpleSchedule().withIntervalInMilliseconds(interval).withRepeatCount(pick(-1, -1, 0, 9, 15, 80));
  }

  static ScheduleBuilder<?> calendarInterval() {
    var unit = IntervalUnit.valueOf(pick("HOUR", "DAY", "DAY", "WEEK", "MONTH", "MONTH", "YEAR"));
    return calendarIntervalSchedule()
        .withInterval(1 + random.nextInt(unit == IntervalUnit.YEAR ? 2 : 7), unit)
        .inTimeZone(zone())
        .preserveHourOfDayAcrossDaylightSavings(random.nextBoolean());
  }

  static ScheduleBuilder<?> daily() {
    int opens = random.nextInt(20);
    return dailyTimeIntervalSchedule()
        .withIntervalInMinutes(pick(15, 45, 72, 180))
        .onDaysOfTheWeek(pick(Set.of(1, 2, 3, 4, 5, 6, 7), Set.of(2, 3, 4, 5, 6), Set.of(1), Set.of(4, 7)))
        .startingDailyAt(new TimeOfDay(opens, pick(0, 30), pick(0, 0, 20)))
        .endingDailyAt(new TimeOfDay(opens + 1 + random.nextInt(23 - opens), pick(0, 45), 0))
        .withRepeatCount(pick(-1, -1, 12, 30));
  }

  static TimeZone zone() {
    return TimeZone.getTimeZone(
        pick("UTC", "Asia/Shanghai", "GMT+05:45", "IST", "America/New_York", "Europe/London", "Australia/Sydney"));
  }

  @SafeVarargs
  static <T> T pick(T... choices) {
    return choices[random.nextInt(choices.length)];
  }
}
