<?xml version="1.0" encoding="UTF-8"?>
<!-- Fetches YCSB's core and what it depends on into ${out}. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>org.shale</groupId>
  <artifactId>ycsb</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>site.ycsb</groupId>
      <artifactId>core</artifactId>
      <version>0.17.0</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${out}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <outputDirectory>${out}</outputDirectory>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
