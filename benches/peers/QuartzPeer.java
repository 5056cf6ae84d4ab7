import java.util.Date;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;
import org.quartz.CronScheduleBuilder;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobDetail;
import org.quartz.JobExecutionContext;
import org.quartz.Scheduler;
import org.quartz.Trigger;
import org.quartz.TriggerBuilder;
import org.quartz.impl.StdSchedulerFactory;

/** One Quartz node, tuned for throughput, whose jobs each POST to the sink. */
public class QuartzPeer {
  public static class Post implements Job {
    @Override
    public void execute(JobExecutionContext run) {
      Driver.post(run.getJobDetail().getKey().getName(), run.getScheduledFireTime().toInstant());
    }
  }

  public static void main(String[] args) throws Exception {
    Driver.configure(args);
    String threads = String.valueOf(Driver.threads);
    Properties settings = new Properties();
    settings.put("org.quartz.scheduler.instanceId", Driver.node);
    settings.put("org.quartz.scheduler.idleWaitTime", "1000");
    settings.put("org.quartz.scheduler.batchTriggerAcquisitionMaxCount", threads);
    settings.put("org.quartz.threadPool.threadCount", threads);
    settings.put("org.quartz.jobStore.misfireThreshold", "600000");
    if (!Driver.store.equals("ram")) {
      settings.put("org.quartz.jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX");
      settings.put("org.quartz.jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate");
      settings.put("org.quartz.jobStore.isClustered", "true");
      settings.put("org.quartz.jobStore.acquireTriggersWithinLock", "true");
      settings.put("org.quartz.jobStore.dataSource", "db");
      settings.put("org.quartz.dataSource.db.provider", "hikaricp");
      settings.put("org.quartz.dataSource.db.driver", "org.postgresql.Driver");
      settings.put("org.quartz.dataSource.db.URL", Driver.store);
      settings.put("org.quartz.dataSource.db.user", "postgres");
      settings.put("org.quartz.dataSource.db.maxConnections", "10");
    }
    Scheduler scheduler = new StdSchedulerFactory(settings).getScheduler();
    scheduler.start();
    Driver.serve((names, start, cron) -> {
      Map<JobDetail, Set<? extends Trigger>> batch = new HashMap<>();
      for (String name : names) {
        Trigger trigger = TriggerBuilder.newTrigger().withIdentity(name).startAt(Date.from(start))
            .withSchedule(CronScheduleBuilder.cronSchedule(cron).inTimeZone(TimeZone.getTimeZone("UTC")))
            .build();
        batch.put(JobBuilder.newJob(Post.class).withIdentity(name).requestRecovery().build(), Set.of(trigger));
      }
      scheduler.scheduleJobs(batch, false);
    });
  }
}
