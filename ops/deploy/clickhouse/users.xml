<!-- Copy to /etc/clickhouse-server/users.d/sluice.xml. The passwords come from the server's environment. -->
<clickhouse>
    <profiles>
        <sluice_writer>
            <!-- These rewrites double or triple the time in which a report's query is analysed. -->
            <optimize_and_compare_chain>0</optimize_and_compare_chain>
            <optimize_syntax_fuse_functions>0</optimize_syntax_fuse_functions>
        </sluice_writer>
        <sluice_reader>
            <optimize_and_compare_chain>0</optimize_and_compare_chain>
            <optimize_syntax_fuse_functions>0</optimize_syntax_fuse_functions>
            <!-- Grafana sets a time limit on its queries, which 1 would refuse. -->
            <readonly>2</readonly>
        </sluice_reader>
    </profiles>
    <users>
        <!-- Workers, and commands that load data. It creates and migrates the database. -->
        <sluice_writer>
            <password from_env="CLICKHOUSE_WRITER_PASSWORD"/>
            <networks><ip>::/0</ip></networks>
            <profile>sluice_writer</profile>
            <grants>
                <query>GRANT SELECT, INSERT, ALTER DELETE, CHECK ON sluice.*</query>
                <query>GRANT ALTER ADD COLUMN, ALTER MODIFY COLUMN, ALTER ORDER BY ON sluice.*</query>
                <query>GRANT ALTER ADD INDEX, ALTER SETTINGS, OPTIMIZE ON sluice.*</query>
                <query>GRANT CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP TABLE, DROP VIEW ON sluice.*</query>
                <query>GRANT TABLE ENGINE ON ReplacingMergeTree</query>
                <!-- A question as of an earlier time is answered from a database that lasts as long as the command. -->
                <query>GRANT SELECT, INSERT, ALTER, CREATE, DROP ON sluice_as_of_*.*</query>
                <!-- These show that a part is lost. They list only the tables that the user may see. -->
                <query>GRANT SELECT ON system.parts</query>
                <query>GRANT SELECT ON system.detached_parts</query>
                <query>GRANT SELECT ON system.mutations</query>
                <!-- The rest is for replicas and shards. -->
                <query>GRANT TABLE ENGINE ON ReplicatedReplacingMergeTree</query>
                <query>GRANT TABLE ENGINE ON Distributed</query>
                <query>GRANT SELECT ON system.clusters</query>
            </grants>
        </sluice_writer>
        <!-- The dashboard, reports, Grafana and analysts. It sees every user's jobs. -->
        <sluice_reader>
            <password from_env="CLICKHOUSE_READER_PASSWORD"/>
            <networks><ip>::/0</ip></networks>
            <profile>sluice_reader</profile>
            <grants>
                <query>GRANT SELECT ON sluice.*</query>
                <query>GRANT SELECT ON system.parts</query>
                <query>GRANT SELECT ON system.detached_parts</query>
                <query>GRANT SELECT ON system.mutations</query>
                <query>GRANT SELECT ON system.clusters</query>
            </grants>
        </sluice_reader>
    </users>
</clickhouse>
