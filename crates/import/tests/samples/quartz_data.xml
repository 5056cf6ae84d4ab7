<?xml version="1.0" encoding="UTF-8"?>
<job-scheduling-data xmlns="http://www.quartz-scheduler.org/xml/JobSchedulingData" version="2.0">
  <schedule>
    <job>
      <name>report</name>
      <group>billing</group>
      <description>R&amp;D &#x62A5;表</description>
      <job-class>com.example.Report</job-class>
      <job-data-map>
        <entry><key>query</key><value><![CDATA[a < b]]></value></entry>
      </job-data-map>
    </job>
    <trigger>
      <cron>
        <name>nightly</name>
        <job-name>report</job-name>
        <job-group>billing</job-group>
        <misfire-instruction>MISFIRE_INSTRUCTION_DO_NOTHING</misfire-instruction>
        <cron-expression>0 30 2 ? * 1-5</cron-expression>
        <time-zone>PST</time-zone>
      </cron>
    </trigger>
    <trigger>
      <calendar-interval>
        <name>monthly</name>
        <job-name>report</job-name>
        <job-group>billing</job-group>
        <calendar-name>holidays</calendar-name>
        <start-time>2030-01-31T09:00:00</start-time>
        <repeat-interval>1</repeat-interval>
        <repeat-interval-unit>MONTH</repeat-interval-unit>
      </calendar-interval>
    </trigger>
    <job>
      <name>poll mail</name>
      <job-class>com.example.Poll</job-class>
    </job>
    <trigger>
      <simple>
        <name>often</name>
        <job-name>poll mail</job-name>
        <start-time>2031-01-01T00:00:00Z</start-time>
        <repeat-count>9</repeat-count>
        <repeat-interval>10000</repeat-interval>
      </simple>
    </trigger>
  </schedule>
</job-scheduling-data>
