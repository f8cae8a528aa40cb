<?xml version="1.0" encoding="UTF-8"?>
<!-- Fetches what run-upstream needs: the versions that upstream's Makefile names. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>org.shale</groupId>
  <artifactId>upstream-tests</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <directory>${out}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <outputDirectory>${out}</outputDirectory>
          <stripVersion>true</stripVersion>
          <artifactItems>
            <artifactItem>
              <groupId>junit</groupId>
              <artifactId>junit</artifactId>
              <version>4.13.1</version>
            </artifactItem>
            <artifactItem>
              <groupId>org.hamcrest</groupId>
              <artifactId>hamcrest</artifactId>
              <version>2.2</version>
            </artifactItem>
            <artifactItem>
              <groupId>org.mockito</groupId>
              <artifactId>mockito-all</artifactId>
              <version>1.10.19</version>
            </artifactItem>
            <artifactItem>
              <groupId>cglib</groupId>
              <artifactId>cglib</artifactId>
              <version>3.3.0</version>
            </artifactItem>
            <artifactItem>
              <groupId>org.assertj</groupId>
              <artifactId>assertj-core</artifactId>
              <version>2.9.0</version>
            </artifactItem>
            <artifactItem>
              <groupId>org.rocksdb</groupId>
              <artifactId>rocksdbjni</artifactId>
              <version>9.10.0</version>
              <outputDirectory>${out}/stock</outputDirectory>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
