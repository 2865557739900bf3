<?xml version="1.0" encoding="UTF-8"?>
<!-- KairosDB 1.3 for the tests. Its own pom leaves out jersey-guice and jaxb-core, without which it does not start. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>aadhpc.tests</groupId>
  <artifactId>kairosdb-1.3</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.kairosdb</groupId>
      <artifactId>kairosdb</artifactId>
      <version>1.3.0-1</version>
    </dependency>
    <dependency>
      <groupId>com.sun.jersey.contribs</groupId>
      <artifactId>jersey-guice</artifactId>
      <version>1.19.4</version>
    </dependency>
    <dependency>
      <groupId>com.sun.xml.bind</groupId>
      <artifactId>jaxb-core</artifactId>
      <version>2.3.0</version>
    </dependency>
  </dependencies>
</project>
