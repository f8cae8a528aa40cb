<?xml version="1.0" encoding="UTF-8"?>
<!-- Run by `make jar`, which first builds upstream's classes and the native library. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>org.shale</groupId>
  <artifactId>shale-rocksdbjni</artifactId>
  <version>0.1.0</version>
  <name>Shale for Java</name>
  <description>RocksJava 9.10.0 on Shale, in place of org.rocksdb:rocksdbjni</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
    </license>
  </licenses>

  <properties>
    <shale.build>${project.basedir}/../build/release/java</shale.build>
    <maven.compiler.release>8</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2026-01-01T00:00:00Z</project.build.outputTimestamp>
  </properties>

  <build>
    <directory>${shale.build}/target</directory>
    <finalName>${project.artifactId}</finalName>
    <sourceDirectory>src</sourceDirectory>
    <resources>
      <resource>
        <directory>${shale.build}/upstream-classes</directory>
        <excludes>
          <exclude>org/rocksdb/NativeLibraryLoader.class</exclude>
        </excludes>
      </resource>
      <resource>
        <directory>${shale.build}/native</directory>
        <targetPath>META-INF/native</targetPath>
      </resource>
      <resource>
        <directory>${shale.build}/licenses</directory>
        <targetPath>META-INF/licenses</targetPath>
      </resource>
      <resource>
        <directory>..</directory>
        <targetPath>META-INF</targetPath>
        <includes>
          <include>LICENSE</include>
          <include>NOTICE</include>
        </includes>
      </resource>
      <resource>
        <directory>../build/upstream/patched</directory>
        <targetPath>META-INF</targetPath>
        <includes>
          <include>LICENSE.leveldb</include>
        </includes>
      </resource>
    </resources>

    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <!-- Newer JDKs call release 8 obsolete. Stock's jar runs on it. -->
            <arg>-Xlint:-options</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <!-- The tests are in test/pom.xml, and run on the finished jar. -->
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.2</version>
        <executions>
          <execution>
            <id>default-test</id>
            <phase>none</phase>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
        <configuration>
          <archive>
            <manifest>
              <addDefaultImplementationEntries>true</addDefaultImplementationEntries>
            </manifest>
            <manifestEntries>
              <!-- The name that stock's jar gets from its file. -->
              <Automatic-Module-Name>rocksdbjni</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.1.3</version>
      </plugin>
    </plugins>
  </build>
</project>
